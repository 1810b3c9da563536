package main

import (
	_ "embed"
	"fmt"
	"os"
	"strings"
	"text/template"
)

// These agree with app.yaml.
const (
	countsDir = stateDir + "/counts"
	secret    = "TOPSECRET"
)

//go:embed app.yaml
var appManifest string

func deployApp(name string, version int) error {
	var manifest strings.Builder
	values := map[string]any{"Name": name, "Version": version, "Image": shellImage, "Counts": countsDir}
	if err := template.Must(template.New("app").Parse(appManifest)).Execute(&manifest, values); err != nil {
		return err
	}
	return apply(manifest.String())
}

// written returns how many entries each writer has written so far.
func written() (map[string]int, error) {
	files, err := os.ReadDir(countsDir)
	if err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for _, file := range files {
		info, err := file.Info()
		if err != nil {
			return nil, err
		}
		counts[file.Name()] = int(info.Size())
	}
	return counts, nil
}

// expectedMessage is an entry from its writer's name on, joined and masked.
func expectedMessage(writer string, version, n int) string {
	private := "password=[masked]"
	if version == 2 {
		private += " pin=[masked]"
	}
	message := fmt.Sprintf("%s version=%d n=%d %s", writer, version, n, private)
	if n%5 == 0 {
		message += "\njava.lang.IllegalStateException: " + private + "\n\tat shop.Cart.add(Cart.java:12)\n\tat shop.Main.main(Main.java:3)"
	}
	return message
}
