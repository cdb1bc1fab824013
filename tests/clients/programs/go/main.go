// franz-go and sarama as the writer and the reader of driving.py. The first argument names the library.
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
)

type writer struct {
	send     func(partition int32, value string)
	commands map[string]func() error
}

type library struct {
	newWriter func(brokers []string, topic, transactionalID string) writer
	read      func(ctx context.Context, brokers []string, topic, group string)
}

func main() {
	libraries := map[string]library{"franz-go": {franzWriter, franzRead}, "sarama": {saramaWriter, saramaRead}}
	chosen, role, brokers, topic, id := libraries[os.Args[1]], os.Args[2], strings.Split(os.Args[3], ","), os.Args[4], os.Args[5]
	if role == "write" {
		obey(chosen.newWriter(brokers, topic, id))
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		must(io.ReadAll(os.Stdin))
		cancel()
	}()
	chosen.read(ctx, brokers, topic, id)
}

func obey(w writer) {
	input := bufio.NewScanner(os.Stdin)
	for input.Scan() {
		if command, found := w.commands[input.Text()]; found {
			check(command())
			fmt.Println(input.Text())
			continue
		}
		var partition int32
		var value string
		must(fmt.Sscan(input.Text(), &partition, &value))
		w.send(partition, value)
	}
	check(input.Err())
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
