# Three brokers: at localhost:9092 from the host, and at kafka:29092 from other containers.
# Break them with `docker compose exec kafka understudy fault kill leader:orders-0`.
services:
  kafka:
    image: understudy
    command: [up, --listen, 0.0.0.0, --topic, "orders:3"]
    environment:
      UNDERSTUDY_TOKEN: ${UNDERSTUDY_TOKEN:?choose a token for the dashboard}
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:29092
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,INSIDE://kafka:29092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT
    ports: ["127.0.0.1:9088:9088", "127.0.0.1:9092-9094:9092-9094"]
    volumes: ["data:/var/lib/understudy"]
volumes:
  data:
