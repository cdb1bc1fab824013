// One cluster for each test binary, clean for each test that calls resetKafka.
package orders

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const up = "up --ephemeral --port 0 --json --exit-on-stdin-close --topic orders"

var kafka struct{ Bootstrap, Control string }

func TestMain(m *testing.M) {
	cluster := exec.Command("understudy", strings.Fields(up)...)
	cluster.Stderr = os.Stderr
	// The cluster stops when its standard input closes, which happens however this process ends.
	stdin, _ := cluster.StdinPipe()
	stdout, _ := cluster.StdoutPipe()
	if err := cluster.Start(); err != nil {
		log.Fatal(err)
	}
	if err := json.NewDecoder(stdout).Decode(&kafka); err != nil {
		log.Fatal("understudy did not start: ", err)
	}
	m.Run()
	stdin.Close()
	cluster.Wait()
}

func resetKafka(t *testing.T) { control(t, "POST", "/v1/reset", "{}") }

func control(t *testing.T, method, path, body string) []byte {
	t.Helper()
	request, _ := http.NewRequest(method, kafka.Control+path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s %s: %s %v", method, path, answer, err)
	}
	return answer
}
