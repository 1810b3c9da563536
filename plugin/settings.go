package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"datadoglogs/plugin/internal/config"
	"datadoglogs/plugin/internal/host"
	"datadoglogs/sender"
	"datadoglogs/sender/spool"
)

// testKeysVariable asks a dry run to test each API key with Datadog.
const testKeysVariable = "DATADOG_LOGS_TEST_KEYS"

func parse(section host.Section) (config.Config, error) {
	convert := func(typed []host.Setting) (settings []config.Setting) {
		for _, setting := range typed {
			settings = append(settings, config.Setting(setting))
		}
		return settings
	}
	return config.Parse(config.Section{
		Settings: convert(section.Settings), Service: convert(section.Service), Partial: section.Partial,
		OpensProxyCA: host.OpensProxyCA(), IsRegex: host.IsRegex,
	}, os.Getenv)
}

// check sends no log, and touches no spool.
func check(sections []host.Section) (faults []error) {
	for _, section := range sections {
		settings, err := parse(section)
		if testKeys := os.Getenv(testKeysVariable); !config.IsSwitch(testKeys) {
			err = errors.Join(err, errors.New(testKeysVariable+": write on or off"))
		} else if err == nil && config.IsOn(testKeys) {
			identify(&settings.Sender)
			if err = sender.ValidateKey(settings.Sender); err != nil {
				err = fmt.Errorf("apikey: %w", err)
			}
		}
		faults = append(faults, err)
	}
	return faults
}

// lastGood returns the settings that a section with faults had before a reload,
// if it is the same section by the spool's rule.
func (r *registry) lastGood(sections []host.Section, own int) (settings config.Config, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	earlier := slices.DeleteFunc(slices.Clone(r.earlier), func(p *pipeline) bool { return p.settings.Spool.Identity.Orphaned })
	var sound, faulty []spool.Identity
	var typed config.Config
	position := 0 // of the own section among the faulty
	for i, section := range sections {
		parsed, err := parse(section)
		if i == own {
			typed, position = parsed, len(faulty)
		}
		if err == nil {
			sound = append(sound, parsed.Spool.Identity)
		} else {
			faulty = append(faulty, parsed.Spool.Identity)
		}
	}
	// The sound sections choose first, as a fault may have changed a destination by chance.
	var left []*pipeline
	for i, successor := range spool.Successors(identities(earlier), sound) {
		if successor == spool.NoSuccessor {
			left = append(left, earlier[i])
		}
	}
	at := slices.Index(spool.Successors(identities(left), faulty), position)
	if at < 0 || sections[own].Partial {
		return settings, false
	}
	return typed.Restore(left[at].settings), true
}

func identities(pipelines []*pipeline) (all []spool.Identity) {
	for _, p := range pipelines {
		all = append(all, p.settings.Spool.Identity)
	}
	return all
}
