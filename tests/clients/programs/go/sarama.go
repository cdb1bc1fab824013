package main

import (
	"context"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

// sarama counts its retries, and the default three can run out during one election.
const saramaRetries = 100

func saramaConfig() *sarama.Config {
	sarama.Logger = log.Default()
	config := sarama.NewConfig()
	config.Version = sarama.MaxVersion
	config.Metadata.Retry.Max = saramaRetries
	return config
}

func saramaWriter(brokers []string, topic, transactionalID string) writer {
	config := saramaConfig()
	config.Net.MaxOpenRequests = 1
	config.Producer.Idempotent = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Partitioner = sarama.NewManualPartitioner
	config.Producer.Return.Successes = true
	config.Producer.Retry.Max = saramaRetries
	config.Producer.Transaction.ID = transactionalID
	producer := must(sarama.NewAsyncProducer(brokers, config))

	var unanswered sync.WaitGroup
	go func() {
		for {
			select {
			case <-producer.Successes():
				unanswered.Done()
			case err := <-producer.Errors():
				check(err)
			}
		}
	}()
	return writer{
		send: func(partition int32, value string) {
			unanswered.Add(1)
			producer.Input() <- &sarama.ProducerMessage{Topic: topic, Partition: partition, Value: sarama.StringEncoder(value)}
		},
		commands: map[string]func() error{
			"begin":  producer.BeginTxn,
			"flush":  func() error { unanswered.Wait(); return nil },
			"commit": producer.CommitTxn,
			"abort":  producer.AbortTxn,
		},
	}
}

type printer struct{}

func (printer) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (printer) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (printer) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		fmt.Println(message.Partition, string(message.Value))
		session.MarkMessage(message, "")
	}
	return nil
}

func saramaRead(ctx context.Context, brokers []string, topic, group string) {
	config := saramaConfig()
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	config.Consumer.Retry.Backoff = 100 * time.Millisecond
	config.Consumer.Group.Rebalance.Retry.Max = saramaRetries
	config.Consumer.Group.Rebalance.Retry.Backoff = 100 * time.Millisecond
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Interval = 100 * time.Millisecond
	config.Consumer.Offsets.Retry.Max = saramaRetries
	consumer := must(sarama.NewConsumerGroup(brokers, group, config))
	for ctx.Err() == nil {
		check(consumer.Consume(ctx, []string{topic}, printer{}))
	}
	check(consumer.Close())
}
