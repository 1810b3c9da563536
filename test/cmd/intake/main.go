// Command intake runs the stand-in for Datadog's logs intake, and prints each
// entry that it accepts.
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"datadoglogs/test/intake"
)

func main() {
	var config intake.Config
	flag.StringVar(&config.Listen, "listen", "127.0.0.1:8080", "address to listen on")
	flag.StringVar(&config.APIKey, "key", intake.Key, "the API key to accept")
	flag.DurationVar(&config.Delay, "delay", 0, "time that each answer takes")
	share := flag.Float64("fail", 0, "share of requests that fail, from 0 to 1")
	status := flag.Int("status", 0, "status of a failure; by default a mix of 408, 429, 5xx and resets")
	hang := flag.Bool("hang", false, "a failure gives no answer")
	rate := flag.Int("rate", 0, "bytes a second that all connections share; 0 for no limit")
	flag.Parse()

	config.OnAccept = func(request *intake.Request) { fmt.Printf("%s\n", bytes.Join(request.Entries, []byte("\n"))) }
	server, err := intake.Start(config)
	if err != nil {
		log.Fatal(err)
	}
	replies := intake.Transient
	if *status != 0 || *hang {
		replies = []intake.Reply{{Status: *status, Hang: *hang}}
	}
	server.SetFault(intake.Sometimes(*share, replies...))
	server.SetRate(*rate)
	log.Printf("listening on %s", server.URL())

	stopped, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	<-stopped.Done()
	stats := server.Stats()
	log.Printf("%d entries accepted; answers by status: %v; bad requests: %q", stats.Entries, stats.Statuses, stats.Violations)
}
