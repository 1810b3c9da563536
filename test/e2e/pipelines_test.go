package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"datadoglogs/test/fluentbit"
)

// recently is a time that Datadog accepts, and that no log gets by chance.
var recently = time.Now().UTC().Add(-time.Hour).Truncate(time.Second).Add(250 * time.Millisecond)

// kubernetesInput tails a folder, which also holds the pods' metadata. Lines may follow for the filter.
func kubernetesInput(dir string) string {
	return `[INPUT]
		Name tail
		Path ${DIR}/*.log
		Tag kube.*
		Read_from_Head On
		multiline.parser docker, cri
		[FILTER]
		Name kubernetes
		Match kube.*
		Kube_URL http://127.0.0.1:9
		Cache_Use_Docker_Id On
		Kube_meta_preload_cache_dir ${DIR}
		Kube_Tag_Prefix kube` + strings.ReplaceAll(dir, "/", ".") + ".\n"
}

func TestContainerLogsThroughTailAndTheKubernetesFilter(t *testing.T) {
	needFluentBit(t)
	id := strings.Repeat("ab", 32)
	at := recently.Format(time.RFC3339Nano)
	for name, lines := range map[string]string{
		"cri": at + " stdout P first half, \n" + at + " stdout F second \"half\"\n",
		"docker": `{"log":"first half, ","stream":"stdout","time":"` + at + `"}` + "\n" +
			`{"log":"second \"half\"\n","stream":"stdout","time":"` + at + `"}` + "\n",
	} {
		t.Run(name, func(t *testing.T) {
			server, dir := slowIntake(t), t.TempDir()
			writeFile(t, dir, "cart-1_shop_app-"+id+".log", []byte(lines))
			writeFile(t, dir, "shop_cart-1.meta", []byte(`{"metadata":{"name":"cart-1","namespace":"shop","labels":{"app":"cart"}},
				"spec":{"nodeName":"node-1"},"status":{"containerStatuses":[{"name":"app","image":"cart:2","containerID":"containerd://`+id+`"}]}}`))
			h := start(t, fluentbit.Setup{
				Dir:    dir,
				Inputs: kubernetesInput(dir),
				Outputs: outputTo(server, "provider kubernetes", "delete_extracted_tag_attributes on",
					"dd_service $kubernetes['labels']['app']", "dd_hostname $kubernetes['host']"),
			})
			h.awaitEntries(server, 1)
			entry := entriesAt(t, server)[0]
			expectMembers(t, entry, map[string]string{
				"service": "cart", "hostname": "node-1", "stream": "stdout",
				"ddtags": "image_name:cart:2,container_name:app,kube_namespace:shop,pod_name:cart-1,container_id:" + id,
			})
			if strings.TrimSpace(entry.text("message")) != `first half, second "half"` || entry["timestamp"] != fmt.Sprint(recently.UnixMilli()) || entry["kubernetes"] != "" {
				t.Error(entry)
			}
		})
	}
}
