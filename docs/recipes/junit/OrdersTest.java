import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(Understudy.class)
class OrdersTest {
  private static long send(String value) throws Exception {
    Map<String, Object> settings = Map.of("bootstrap.servers", Understudy.bootstrap());
    try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
      return producer.send(new ProducerRecord<>("orders", value)).get().offset();
    }
  }

  @Test
  void anOrderSurvivesItsLeader() throws Exception {
    assertEquals(0, send("first"));
    Understudy.call("POST", "/v1/faults", "{\"kind\": \"kill\", \"target\": \"leader:orders-0\"}");
    Understudy.call("POST", "/v1/wait", "{\"condition\": \"leader orders-0\"}");
    assertEquals(1, send("second"));
  }

  @Test
  void eachTestStartsClean() throws Exception {
    assertEquals(0, send("first"));
  }
}
