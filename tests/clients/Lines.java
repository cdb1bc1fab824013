import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Copies lines to or from partition 0 with Kafka's own client: {@code Lines produce|consume BOOTSTRAP TOPIC}. */
public class Lines {
  public static void main(String[] arguments) throws Exception {
    var partition = new TopicPartition(arguments[2], 0);
    switch (arguments[0]) {
      case "produce" -> produce(arguments[1], partition);
      case "consume" -> consume(arguments[1], partition);
      default -> throw new IllegalArgumentException(arguments[0]);
    }
  }

  static void produce(String bootstrap, TopicPartition partition) throws Exception {
    Map<String, Object> config = Map.of("bootstrap.servers", bootstrap, "enable.idempotence", true);
    try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
      new BufferedReader(new InputStreamReader(System.in))
          .lines()
          .forEach(line
              -> producer.send(
                  new ProducerRecord<>(partition.topic(), partition.partition(), null, line), (sent, error) -> {
                    if (error == null)
                      return;
                    error.printStackTrace();
                    Runtime.getRuntime().halt(1);
                  }));
    }
  }

  static void consume(String bootstrap, TopicPartition partition) {
    Map<String, Object> config = Map.of("bootstrap.servers", bootstrap, "auto.offset.reset", "none");
    try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
        var out = new PrintStream(new BufferedOutputStream(System.out))) {
      consumer.assign(List.of(partition));
      consumer.seekToBeginning(List.of(partition));
      long end = consumer.endOffsets(List.of(partition)).get(partition);
      while (consumer.position(partition) < end) {
        consumer.poll(Duration.ofSeconds(1)).forEach(record -> out.println(record.value()));
      }
    }
  }
}
