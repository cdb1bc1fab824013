import java.io.BufferedReader;
import java.io.FileReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.FutureTask;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Kafka's own client as the writer and the reader of driving.py. The property group.protocol picks the protocol. */
public class Client {
  public static void main(String[] arguments) throws Exception {
    var config = new HashMap<String, Object>(Map.of("bootstrap.servers", arguments[1]));
    if (System.getenv("CLIENT_SETTINGS") != null) {
      var settings = new Properties();
      settings.load(new FileReader(System.getenv("CLIENT_SETTINGS")));
      settings.forEach((name, value) -> config.put((String) name, value));
    }
    switch (arguments[0]) {
      case "write" -> write(config, arguments[2], arguments[3]);
      case "read" -> read(config, arguments[2], arguments[3]);
      default -> throw new IllegalArgumentException(arguments[0]);
    }
  }

  static void write(Map<String, Object> config, String topic, String transactionalId) throws Exception {
    if (!transactionalId.isEmpty())
      config.put("transactional.id", transactionalId);
    try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
      if (!transactionalId.isEmpty())
        producer.initTransactions();
      var input = new BufferedReader(new InputStreamReader(System.in));
      for (String line = input.readLine(); line != null; line = input.readLine()) {
        switch (line) {
          case "begin" -> producer.beginTransaction();
          case "flush" -> producer.flush();
          case "commit" -> producer.commitTransaction();
          case "abort" -> producer.abortTransaction();
          default -> {
            var fields = line.split(" ", 2);
            producer.send(new ProducerRecord<>(topic, Integer.valueOf(fields[0]), null, fields[1]), (sent, error) -> {
              if (error == null)
                return;
              error.printStackTrace();
              Runtime.getRuntime().halt(1);
            });
            continue;
          }
        }
        System.out.println(line);
      }
    }
  }

  static void read(Map<String, Object> config, String topic, String group) {
    config.putAll(Map.of("group.id", group, "group.protocol", System.getProperty("group.protocol"), "isolation.level",
        "read_committed", "auto.offset.reset", "earliest", "auto.commit.interval.ms", 100));
    var endOfInput = new FutureTask<>(System.in::readAllBytes);
    var waiter = new Thread(endOfInput);
    waiter.setDaemon(true);
    waiter.start();
    try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(topic));
      while (!endOfInput.isDone()) {
        for (var record : consumer.poll(Duration.ofMillis(100))) {
          System.out.println(record.partition() + " " + record.value());
        }
      }
      consumer.commitSync();
    }
  }
}
