// librdkafka's mock cluster as a process: prints its bootstrap addresses, and serves until standard input closes.
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include <array>
#include <cstdio>

int main() {
  std::array<char, 512> error{};
  rd_kafka_t* owner = rd_kafka_new(RD_KAFKA_PRODUCER, rd_kafka_conf_new(), error.data(), error.size());
  rd_kafka_mock_cluster_t* cluster = owner == nullptr ? nullptr : rd_kafka_mock_cluster_new(owner, 3);
  if (cluster == nullptr) {
    std::fprintf(stderr, "The mock cluster did not start. %s\n", error.data());
    return 1;
  }
  std::puts(rd_kafka_mock_cluster_bootstraps(cluster));
  std::fflush(stdout);
  while (std::getchar() != EOF) {
  }
  rd_kafka_mock_cluster_destroy(cluster);
  rd_kafka_destroy(owner);
}
