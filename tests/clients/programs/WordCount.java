import java.util.List;
import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Materialized;

/** Counts the words of `lines` into `counts` until its input ends: {@code WordCount BOOTSTRAP ID STATE-DIRECTORY}. */
public class WordCount {
  public static void main(String[] arguments) throws Exception {
    var builder = new StreamsBuilder();
    builder.<String, String>stream("lines")
        .flatMapValues(line -> List.of(line.split(" ")))
        .groupBy((key, word) -> word)
        .count(Materialized.as("counts"))
        .toStream()
        .mapValues((word, count) -> word + " " + count)
        .to("counts");
    var config = new StreamsConfig(Map.of("bootstrap.servers", arguments[0], "application.id", arguments[1],
        "state.dir", arguments[2], "processing.guarantee", "exactly_once_v2", "default.key.serde",
        Serdes.StringSerde.class, "default.value.serde", Serdes.StringSerde.class,
        // Without a cache every step of every count is written, so a step that is lost or repeated shows.
        "statestore.cache.max.bytes", 0, "repartition.purge.interval.ms", 500));
    try (var streams = new KafkaStreams(builder.build(), config)) {
      streams.setStateListener((state, before) -> {
        if (state == KafkaStreams.State.ERROR)
          Runtime.getRuntime().halt(1);
      });
      streams.start();
      System.in.readAllBytes();
      streams.close(CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP));
    }
  }
}
