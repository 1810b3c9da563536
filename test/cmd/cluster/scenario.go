package main

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"datadoglogs/test/intake"
)

// enoughEntries from one writer take three seconds, and hold three stack traces.
const enoughEntries = 15

// A scenario has two applications. "steady" writes from start to end. "shop" gets a
// new pod for each fault, since Fluent Bit only asks the API server about a new container.
type scenario struct {
	proxy    *apiProxy
	arrivals *arrivals
	steady   string // the names of the current writers
	shop     string
}

func runExample(example string) error {
	began := time.Now()
	authority := intake.NewAuthority()
	if err := startNode(authority); err != nil {
		return err
	}
	defer saveClusterState()
	s := &scenario{
		proxy:    newAPIProxy(authority),
		arrivals: &arrivals{writers: map[string]*progress{}, others: map[string]int{}},
	}
	if err := s.proxy.open(); err != nil {
		return err
	}
	server, err := intake.Start(intake.Config{Listen: intakeAddress + ":443", TLS: authority.Issue(intakeName).Server(), OnAccept: s.arrivals.accept})
	if err != nil {
		return err
	}
	for _, step := range []struct {
		name string
		run  func() error
	}{
		{"install", func() error { return s.install(example, authority.PEM) }},
		{"rollout with a new mask", s.rollOut},
		{"Fluent Bit restarts", s.restart},
		{"API server is down", s.apiDown},
		{"API server answers 403", func() error { return s.apiRefuses(http.StatusForbidden) }},
		{"API server answers 429", func() error { return s.apiRefuses(http.StatusTooManyRequests) }},
		{"API server hangs", s.apiHangs},
		{"Fluent Bit restarts while the API server is down", s.restartWhileDown},
		{"applications stop", stopApps},
	} {
		if err := step.run(); err != nil {
			return fmt.Errorf("FAIL %s: %w", step.name, err)
		}
		total, err := s.arrivals.catchUp()
		if err != nil {
			return fmt.Errorf("FAIL %s: %w", step.name, err)
		}
		if stats := server.Stats(); len(stats.Violations) > 0 || stats.Discarded > 0 {
			return fmt.Errorf("FAIL %s: the intake discarded %d entries, and objects to %q", step.name, stats.Discarded, stats.Violations)
		}
		log.Printf("ok   %s (%d entries so far, at %.0f s)", step.name, total, time.Since(began).Seconds())
	}
	return nil
}

// saveClusterState is for whoever looks into a failure.
func saveClusterState() {
	state, _ := run("", "kubectl", "get", "pods,events", "--all-namespaces")
	_ = os.WriteFile("/var/log/cluster-state.log", []byte(state), 0o600)
}

func (s *scenario) install(example string, ca []byte) error {
	if err := apply(prerequisites); err != nil {
		return err
	}
	if err := errors.Join(deployApp("steady", 1), deployApp("shop", 1)); err != nil {
		return err
	}
	install := installHelm
	if example == "operator" {
		install = installOperator
	}
	err := install(ca)
	if err != nil {
		return err
	}
	s.steady, err = nextWriter("steady", "")
	if err != nil {
		return err
	}
	s.shop, err = nextWriter("shop", "")
	if err != nil {
		return err
	}
	return s.expectAllTagged()
}

func (s *scenario) rollOut() error {
	if err := s.replaceShop(func() error { return deployApp("shop", 2) }); err != nil {
		return err
	}
	return s.expectAllTagged()
}

func (s *scenario) restart() error {
	if _, err := restartFluentBit(); err != nil {
		return err
	}
	return s.expectAllTagged()
}

func (s *scenario) apiDown() error {
	if err := s.proxy.close(); err != nil {
		return err
	}
	return s.replaceShopUntil(s.proxy.open)
}

func (s *scenario) apiRefuses(status int) error {
	s.proxy.refusal.Store(int64(status))
	return s.replaceShopUntil(func() error {
		s.proxy.refusal.Store(0)
		return nil
	})
}

// replaceShopUntil shows that a new pod's entries arrive during a fault, and get their tags once it ends.
func (s *scenario) replaceShopUntil(endFault func() error) error {
	if err := s.replaceShop(deleteShopPod); err != nil {
		return err
	}
	if err := s.await(s.shop, false); err != nil {
		return err
	}
	if err := endFault(); err != nil {
		return err
	}
	return s.await(s.shop, true)
}

func (s *scenario) apiHangs() error {
	s.proxy.hanging.Store(true)
	if err := s.replaceShop(deleteShopPod); err != nil {
		return err
	}
	err := retry(func() error {
		if s.proxy.held.Load() == 0 {
			return errors.New("the API server was not asked about the new pod")
		}
		return nil
	})
	if err != nil {
		return err
	}
	stalledAt, err := expectStall()
	if err != nil {
		return err
	}
	s.proxy.hanging.Store(false)
	if err := s.await(s.shop, true); err != nil {
		return err
	}
	return expectUptimeAbove(stalledAt)
}

// restartWhileDown leaves the new Fluent Bit nothing but the masks that the plugin saved.
func (s *scenario) restartWhileDown() error {
	if err := s.proxy.close(); err != nil {
		return err
	}
	pod, err := restartFluentBit()
	if err != nil {
		return err
	}
	for _, writer := range []string{s.steady, s.shop} {
		if err := s.await(writer, false); err != nil {
			return err
		}
	}
	// Time for a loop to show.
	time.Sleep(10 * time.Second)
	if err := s.proxy.open(); err != nil {
		return err
	}
	if err := s.await(s.shop, true); err != nil {
		return err
	}
	if count := s.arrivals.fromPod(pod); count > 0 {
		return fmt.Errorf("%s sent %d entries of its own log", pod, count)
	}
	return nil
}

// stopApps fixes the counts, so that the last check covers every entry.
func stopApps() error {
	return kubectl("delete", "statefulsets", "steady", "shop", "--cascade=foreground")
}

func deleteShopPod() error { return kubectl("delete", "pod/shop-0") }

func (s *scenario) replaceShop(replace func() error) error {
	err := replace()
	if err != nil {
		return err
	}
	s.shop, err = nextWriter("shop", s.shop)
	return err
}

// nextWriter waits for an application's next container. Writers' names sort by their start.
func nextWriter(app, previous string) (next string, err error) {
	err = retry(func() error {
		counts, err := written()
		for writer := range counts {
			if strings.HasPrefix(writer, app+"-") && writer > previous {
				next = writer
				return nil
			}
		}
		return errors.Join(fmt.Errorf("no new container of %s has started", app), err)
	})
	return next, err
}

// await waits for more entries of a writer, with or without a version tag.
func (s *scenario) await(writer string, withTag bool) error {
	count := func() int {
		tagged, untagged := s.arrivals.tagCounts(writer)
		if withTag {
			return tagged
		}
		return untagged
	}
	before := count()
	return s.arrivals.await(func() error {
		if more := count() - before; more < enoughEntries {
			return fmt.Errorf("only %d more entries of %s arrived (with a version tag: %t)", more, writer, withTag)
		}
		return nil
	})
}

// expectAllTagged holds as long as the API server has been healthy.
func (s *scenario) expectAllTagged() error {
	if err := s.await(s.shop, true); err != nil {
		return err
	}
	for _, writer := range []string{s.steady, s.shop} {
		if _, untagged := s.arrivals.tagCounts(writer); untagged > 0 {
			return fmt.Errorf("%d entries of %s have no version tag", untagged, writer)
		}
	}
	return nil
}
