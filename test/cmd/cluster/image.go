package main

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
)

const (
	pauseImage = "cluster.test/pause:1"
	shellImage = "cluster.test/shell:1"
)

// An image stands in for a published one, and is made from this machine's files.
type image struct {
	entrypoint []string
	programs   map[string]string // path in the image to program here; their libraries come along
	files      map[string][]byte
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

func importBaseImages() error {
	shell := image{
		entrypoint: []string{"/bin/busybox", "sleep", "86400"},
		programs:   map[string]string{"/bin/busybox": "busybox"},
	}
	return shell.importAs(pauseImage, shellImage)
}

// importFor names the image as the manifest does, where that name has part in it.
func (i image) importFor(manifest, part string) error {
	match := regexp.MustCompile(`image: "?([^\s"]*` + regexp.QuoteMeta(part) + `[^\s"]*)`).FindStringSubmatch(manifest)
	if match == nil {
		return fmt.Errorf("the manifest has no image with %q in its name", part)
	}
	return i.importAs(match[1])
}

// importAs gives containerd an archive in the format of docker save.
func (i image) importAs(names ...string) error {
	layer, err := i.layer()
	if err != nil {
		return err
	}
	config, err := json.Marshal(map[string]any{
		"os":           "linux",
		"architecture": runtime.GOARCH,
		"config":       map[string]any{"Entrypoint": i.entrypoint},
		"rootfs":       map[string]any{"type": "layers", "diff_ids": []string{fmt.Sprintf("sha256:%x", sha256.Sum256(layer))}},
	})
	if err != nil {
		return err
	}
	manifest, err := json.Marshal([]map[string]any{{"Config": "config.json", "Layers": []string{"layer.tar"}, "RepoTags": names}})
	if err != nil {
		return err
	}
	whole, err := archive(map[string][]byte{"layer.tar": layer, "config.json": config, "manifest.json": manifest})
	if err != nil {
		return err
	}
	_, err = run(string(whole), "ctr", "--namespace=k8s.io", "images", "import", "-")
	return err
}

func (i image) layer() ([]byte, error) {
	sources := map[string]string{}
	for path, program := range i.programs {
		source, err := exec.LookPath(program)
		if err != nil {
			return nil, err
		}
		sources[path] = source
		// ldd fails for a static program, which needs no libraries.
		libraries, _ := run("", "ldd", source)
		for _, match := range libraryPath.FindAllStringSubmatch(libraries, -1) {
			sources[match[1]] = match[1]
		}
	}
	files := map[string][]byte{}
	maps.Copy(files, i.files)
	for path, source := range sources {
		content, err := os.ReadFile(source)
		if err != nil {
			return nil, err
		}
		files[path] = content
	}
	return archive(files)
}

func archive(files map[string][]byte) ([]byte, error) {
	var buffer bytes.Buffer
	writer := tar.NewWriter(&buffer)
	for path, content := range files {
		if err := writer.WriteHeader(&tar.Header{Name: strings.TrimPrefix(path, "/"), Mode: 0o755, Size: int64(len(content))}); err != nil {
			return nil, err
		}
		if _, err := writer.Write(content); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return buffer.Bytes(), err
}
