package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func franzClient(brokers []string, options ...kgo.Opt) *kgo.Client {
	return must(kgo.NewClient(append(append(options, franzLogin()...),
		kgo.SeedBrokers(brokers...),
		kgo.MetadataMinAge(100*time.Millisecond),
		kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelInfo, nil)))...))
}

func franzWriter(brokers []string, topic, transactionalID string) writer {
	options := []kgo.Opt{kgo.RecordPartitioner(kgo.ManualPartitioner())}
	if transactionalID != "" {
		options = append(options, kgo.TransactionalID(transactionalID))
	}
	client, ctx := franzClient(brokers, options...), context.Background()
	return writer{
		send: func(partition int32, value string) {
			record := &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)}
			client.Produce(ctx, record, func(_ *kgo.Record, err error) { check(err) })
		},
		commands: map[string]func() error{
			"begin":  client.BeginTransaction,
			"flush":  func() error { return client.Flush(ctx) },
			"commit": func() error { return client.EndTransaction(ctx, kgo.TryCommit) },
			"abort":  func() error { return client.EndTransaction(ctx, kgo.TryAbort) },
		},
	}
}

func franzRead(ctx context.Context, brokers []string, topic, group string) {
	client := franzClient(brokers,
		kgo.ConsumerGroup(group),
		kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(500*time.Millisecond),
		kgo.AutoCommitInterval(100*time.Millisecond))
	defer client.Close()
	for ctx.Err() == nil {
		fetches := client.PollFetches(ctx)
		if ctx.Err() == nil {
			check(fetches.Err())
		}
		fetches.EachRecord(func(record *kgo.Record) { fmt.Println(record.Partition, string(record.Value)) })
	}
	check(client.CommitUncommittedOffsets(context.Background()))
}
