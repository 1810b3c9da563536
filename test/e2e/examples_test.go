package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"datadoglogs/test/fluentbit"
	"datadoglogs/test/intake"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("../..", path))
	check(t, err)
	return string(content)
}

func replace(text, pattern, replacement string) string {
	return regexp.MustCompile(pattern).ReplaceAllString(text, replacement)
}

// documentedConfigurations are the code blocks in the manual that hold a section. The recipes have tests of their own.
func documentedConfigurations(t *testing.T) map[string]string {
	t.Helper()
	found := map[string]string{}
	for _, page := range manualPages(t) {
		for i, block := range codeBlock.FindAllStringSubmatch(readFile(t, page), -1) {
			if block[1] == "diff" {
				block[2] = replace(block[2], `(?m)^-.*\n|^[+ ]`, "")
			}
			if regexp.MustCompile(`(?m)^(\[[A-Z]+\]|pipeline:)$`).MatchString(block[2]) && filepath.Base(page) != "recipes.md" {
				found[fmt.Sprint(filepath.Base(page), "-", i)] = block[2]
			}
		}
	}
	return found
}

// yamlBlock is the text under a key of the second level.
func yamlBlock(document, key string) string {
	_, block, _ := strings.Cut(document, "\n  "+key+": |\n")
	return replace(regexp.MustCompile(`^(    .*\n| *\n)*`).FindString(block), `(?m)^    `, "")
}

// helmConfiguration joins the sections, as the chart does.
func helmConfiguration(t *testing.T) (config string) {
	t.Helper()
	for _, key := range []string{"service", "inputs", "filters", "outputs"} {
		config += yamlBlock(readFile(t, "docker/helm-values.yaml"), key)
	}
	return config
}

// fireLensConfiguration has the form of the file that ECS writes for a task definition.
func fireLensConfiguration(t *testing.T) string {
	t.Helper()
	var task struct {
		ContainerDefinitions [2]struct {
			FirelensConfiguration struct{ Options map[string]string }
			LogConfiguration      struct {
				Options       map[string]string
				SecretOptions []struct{ Name string }
			}
		}
	}
	check(t, json.Unmarshal([]byte(readFile(t, "docker/ecs-task-definition.json")), &task))
	router, app := task.ContainerDefinitions[0].FirelensConfiguration, task.ContainerDefinitions[1].LogConfiguration
	config := readFile(t, "docker/"+filepath.Base(router.Options["config-file-value"])) +
		"\n[OUTPUT]\n    Match app-firelens*\n    " + app.SecretOptions[0].Name + " ${DD_API_KEY}\n"
	for key, value := range app.Options {
		config += "    " + key + " " + value + "\n"
	}
	return config
}

func TestEveryExampleDelivers(t *testing.T) {
	needFluentBit(t)
	examples := documentedConfigurations(t)
	if len(examples) < 4 {
		t.Fatalf("only %d configurations were found in the manual", len(examples))
	}
	examples["image"] = readFile(t, "docker/fluent-bit.conf")
	examples["compose"] = readFile(t, "docker/compose.conf")
	examples["helm"] = helmConfiguration(t)
	examples["firelens"] = fireLensConfiguration(t)

	_, operator, _ := strings.Cut(readFile(t, "docker/operator.yaml"), "config: |\n")
	operator, _, _ = strings.Cut(operator, "---\n")
	examples["operator"] = "[OUTPUT]\n" + operator

	for name, config := range examples {
		t.Run(name, func(t *testing.T) {
			if name == "helm" && !hostAtLeast(t, "4") {
				t.Skip("this Fluent Bit has no Owner_References")
			}
			server, dir := slowIntake(t), t.TempDir()
			setup := fluentbit.Setup{
				Dir: dir, Args: confine(t, withoutCluster(config), dir, server), Env: []string{"DD_API_KEY=" + intake.Key, "NODE_NAME=node-1", "POD_NAME=fluent-bit-x2k4p"},
			}
			if regexp.MustCompile(`(?m)^ +preview:? +on$`).MatchString(config) {
				expectOnlyPrinted(t, setup, server)
				return
			}
			h := start(t, setup)
			h.awaitEntries(server, 1)
			if len(h.complaints()) > 0 {
				t.Error(h.complaints())
			}
			if name == "firelens" && hostAtLeast(t, "4.1") && !strings.Contains(h.Log(), "storage_strategy='filesystem'") {
				t.Error("the input does not buffer on the filesystem")
			}
		})
	}
}

// withoutCluster lets a YAML example for containers run with no API server, on an input of any tag.
func withoutCluster(config string) string {
	config = replace(config, `(?m)^( +)- name: kubernetes$`, "$0\n$1  kube_url: http://127.0.0.1:9")
	return strings.ReplaceAll(config, "match: kube.*", "match: '*'")
}

func expectOnlyPrinted(t *testing.T, setup fluentbit.Setup, server *intake.Server) {
	t.Helper()
	h := launch(t, setup)
	h.awaitLog(`"message":"`)
	h.stop()
	if len(h.complaints()) > 0 {
		t.Error(h.complaints())
	}
	if requests := server.Stats().Requests; requests > 0 {
		t.Errorf("a preview has sent %d requests", requests)
	}
}

// confine moves a configuration's files into dir and its addresses to loopback,
// adds an input for it, and returns the arguments that run it.
func confine(t *testing.T, config, dir string, server *intake.Server) []string {
	t.Helper()
	local := strings.NewReplacer(
		"/fluent-bit/lib/out_datadog_logs.so", *plugin, "/fluent-bit/etc", dir, "/fluent-bit/lib", dir, "/fluent-bit/secrets/datadog", dir, "/var/run/secrets/datadog", dir,
		"/opt/fluent-bit/plugins/out_datadog_logs.so", *plugin, "/etc/fluent-bit/datadog-api-key", dir+"/api-key",
		"/var/lib/fluent-bit", dir+"/storage", "/var/log", dir, "0.0.0.0", "${IP}")
	writeFile(t, dir, "plugins.conf", []byte(local.Replace(readFile(t, "docker/plugins.conf"))))
	writeFile(t, dir, "api-key", []byte(intake.Key))
	config = replace(local.Replace(config), `(?mi)^ +(site|host|url|tls):? .*\n`, "")
	config = replace(config, `(?m)^( +)Name +kubernetes$`, "$0\n${1}Kube_URL http://127.0.0.1:9")

	tag := "app"
	if match := regexp.MustCompile(`Match +(\S+)\*`).FindStringSubmatch(config); match != nil {
		tag = match[1] + tag
	}
	args := []string{"-i", "dummy", "-t", tag}
	if strings.Contains(config, "pipeline:") {
		config = replace(config, `(?m)^( +)- name: datadog_logs$`, "$0\n$1  url: "+server.URL())
		return append(args, "-c", writeFile(t, dir, "example.yaml", []byte(config)))
	}
	if strings.HasPrefix(config, "[PLUGINS]") {
		config = "[SERVICE]\n    Plugins_File " + writeFile(t, dir, "plugins.conf", []byte(config)) + "\n[OUTPUT]\n    Name datadog_logs\n    Match *\n"
	} else {
		// The image's entry point does this.
		args = append([]string{"-e", *plugin}, args...)
	}
	config = replace(config, `(?m)^( +)Name +datadog_logs$`, "$0\n${1}url "+server.URL())
	return append(args, "-c", writeFile(t, dir, "example.conf", []byte(config)))
}
