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

func parse(section config.Section) (config.Config, error) {
	section.OpensProxyCA = host.OpensProxyCA()
	section.IsRegex = host.IsRegex
	return config.Parse(section, os.Getenv)
}

// check sends no log, and touches no spool.
func check(sections []config.Section) (faults []error) {
	for _, section := range sections {
		settings, err := parse(section)
		if testKeys := os.Getenv(testKeysVariable); !config.IsSwitch(testKeys) {
			err = errors.Join(err, errors.New(testKeysVariable+": write on or off"))
		} else if err == nil && config.IsOn(testKeys) && !settings.Preview {
			identify(&settings.Sender)
			if refusal := sender.ValidateKey(settings.Sender); refusal != nil {
				err = fmt.Errorf("apikey: %w", refusal)
			}
		}
		faults = append(faults, err)
	}
	return faults
}

func isPreview(section config.Section) bool {
	settings, _ := parse(section)
	return settings.Preview
}

// lastGood returns the settings that a section with faults had before a reload. Fluent Bit
// routes by the Match that is typed now, so it must be one whose Match is unchanged.
func lastGood(previous []config.Config, sections []config.Section, own int) (settings config.Config, found bool) {
	if isPreview(sections[own]) {
		// The last good settings would send what was meant only to be shown.
		return settings, false
	}
	var typed []config.Config
	var isSound []bool
	for _, section := range sections {
		parsed, err := parse(section)
		typed = append(typed, parsed)
		isSound = append(isSound, err == nil)
	}
	present := identities(typed)
	free := identities(previous)
	previous = slices.Clone(previous)

	// Each of the previous settings serves one section. Those that are surest of theirs choose first.
	served := make([]bool, len(sections))
	for _, mayChoose := range []func(section, choice int) bool{
		func(section, choice int) bool { return present[section].Account == free[choice].Account },
		func(section, _ int) bool { return isSound[section] },
		func(int, int) bool { return true },
	} {
		for section, identity := range present {
			choice := owner(identity, free)
			if served[section] || choice == spool.NoOwner || !sameMatch(identity, free[choice]) || !mayChoose(section, choice) {
				continue
			}
			if section == own {
				return previous[choice].In(sections[own]), true
			}
			served[section] = true
			free = slices.Delete(free, choice, choice+1)
			previous = slices.Delete(previous, choice, choice+1)
		}
	}
	return settings, false
}
