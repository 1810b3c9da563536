package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
	rec "datadoglogs/test/records"
)

func TestEntriesEqualTheBuiltInOutputs(t *testing.T) {
	needFluentBit(t)
	chunk := slices.Concat(rec.Sample(rec.Plain).Chunk(0, 20), rec.Sample(rec.Structured).Chunk(20, 20),
		rec.Sample(rec.Kubernetes).Chunk(40, 20), rec.Sample(rec.FireLens).Chunk(60, 20),
		rec.Events(`{"n":80,"service":"own","hostname":"own","ddsource":"own","timestamp":"`+time.Now().Format(time.RFC3339)+`","msg":"text","x":[null,{}]}`))
	for name, lines := range map[string]string{
		"Datadog's guide": "compress gzip\ndd_service web\ndd_source nginx\ndd_message_key log\ndd_tags env:prod,team:shop",
		"FireLens":        "dd_service checkout\ndd_source go\ndd_message_key log\ndd_tags project:shop\nprovider ecs",
		"every key": `compress gzip
			dd_service web
			dd_source go
			dd_hostname node-1
			dd_tags env:prod
			dd_message_key msg
			json_date_key date
			include_tag_key true
			tag_key origin
			provider ecs
			header X-One first value
			header X-Two second
			tls.verify on
			tls.vhost 127.0.0.1
			net.keepalive on
			Retry_Limit 5`,
	} {
		t.Run(name, func(t *testing.T) {
			if !hostAtLeast(t, "4") {
				// With this key, the built-in output of 3.2 sends JSON of the wrong shape.
				lines = strings.Replace(lines, "dd_hostname node-1", "", 1)
			}
			authority := intake.NewAuthority()
			trust := "TLS on\n" + trusting(t, authority)
			config := intake.Config{Listen: "127.0.0.1:0", TLS: authority.Issue("127.0.0.1").Server()}
			ours := startIntake(t, config)
			config.Lenient = true
			theirs := startIntake(t, config)
			to := func(server *intake.Server) string {
				return section(hostAndPort(server), trust, "apikey "+intake.Key, lines)
			}
			h := start(t, fluentbit.Setup{Outputs: to(ours) + strings.Replace(to(theirs), "Name datadog_logs", "Name datadog", 1)})
			h.send("app.web", chunk)
			h.awaitEntries(ours, 81)
			h.awaitEntries(theirs, 81)

			want, got := entriesAt(t, theirs), entriesAt(t, ours)
			for _, entry := range slices.Concat(want, got) {
				// The built-in output keeps 16 digits of a float.
				if duration, err := strconv.ParseFloat(entry["duration"], 64); err == nil {
					entry["duration"] = strconv.FormatFloat(duration, 'g', 16, 64)
				}
			}
			if !hostAtLeast(t, "4") {
				// The built-in output of 3.2 puts the task's id under task_arn.
				for _, entry := range got {
					if before, after, found := strings.Cut(entry["ddtags"], "task_arn:"); found {
						_, after, _ = strings.Cut(after, ",")
						entry["ddtags"] = before + strings.Replace(after, "task_id:", "task_arn:", 1)
					}
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("entries (-built-in +ours):\n%s", diff)
			}
			for _, name := range []string{"X-One", "X-Two", "Content-Type", "DD-API-KEY"} {
				if want, got := theirs.Accepted()[0].Header.Get(name), ours.Accepted()[0].Header.Get(name); got != want {
					t.Errorf("%s is %q, and %q from the built-in output", name, got, want)
				}
			}
		})
	}
}
