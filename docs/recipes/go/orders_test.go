package orders

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func expectOffset(t *testing.T, value string, offset int64) {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(kafka.Bootstrap, ",")...))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	record, err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte(value)}).First()
	if err != nil || record.Offset != offset {
		t.Fatalf("%q is at offset %d, not %d: %v", value, record.Offset, offset, err)
	}
}

func TestAnOrderSurvivesItsLeader(t *testing.T) {
	resetKafka(t)
	expectOffset(t, "first", 0)
	control(t, "POST", "/v1/faults", `{"kind": "kill", "target": "leader:orders-0"}`)
	control(t, "POST", "/v1/wait", `{"condition": "leader orders-0"}`)
	expectOffset(t, "second", 1)
}

func TestEachTestStartsClean(t *testing.T) {
	resetKafka(t)
	expectOffset(t, "first", 0)
}
