package platform

import (
	"bytes"
	"regexp"
)

var (
	// Controllers make suffixes from digits, or from an alphabet without vowels.
	replicaSetOfDeployment = regexp.MustCompile(`^(.+)-(?:\d{3,}|[bcdfghjklmnpqrstvwxz2456789]{3,})$`)
	jobOfCronJob           = regexp.MustCompile(`^(.+)-\d{3,}$`)

	// A name of 63 characters may have been cut, and then says nothing certain.
	generatedName = regexp.MustCompile(`^(.{1,56})-[a-z0-9]{5}$`)
	ordinalName   = regexp.MustCompile(`^(.+)-\d+$`)
)

// generatedEnding is what a Deployment, a CronJob, a DaemonSet or a StatefulSet adds to its pods' names.
var generatedEnding = regexp.MustCompile(`(?:-[bcdfghjklmnpqrstvwxz0-9]{5,10})?-[bcdfghjklmnpqrstvwxz2456789]{5}$|-\d+$`)

// Workload is the part of the pod's name that its replicas and successors share.
func (p Place) Workload() string { return generatedEnding.ReplaceAllString(p.Pod, "") }

func base(pattern *regexp.Regexp, name []byte) []byte {
	if match := pattern.FindSubmatch(name); match != nil {
		return match[1]
	}
	return nil
}

func (p pod) addWorkload() {
	owners := p.metadata.Member("ownerReferences")
	for _, owner := range owners.Elements() {
		p.addOwner(string(owner.Member("kind").Text()), owner.Member("name").Text())
	}
	if owners != nil {
		return
	}
	// Each controller leaves labels of its own on its pods.
	name, hash := p.text("pod_name"), firstOf(p.label("pod-template-hash"), p.label("rollouts-pod-template-hash"))
	switch job := firstOf(p.label("batch.kubernetes.io/job-name"), p.label("job-name")); {
	case job != nil:
		p.addOwner("Job", job)
	case hash != nil:
		if replicaSet := base(generatedName, name); bytes.HasSuffix(replicaSet, append([]byte("-"), hash...)) {
			p.addOwner("ReplicaSet", replicaSet)
		}
	case bytes.Equal(p.label("statefulset.kubernetes.io/pod-name"), name):
		p.addOwner("StatefulSet", base(ordinalName, name))
	case p.label("controller-revision-hash") != nil && p.label("pod-template-generation") != nil:
		p.addOwner("DaemonSet", base(generatedName, name))
	}
}

func (p pod) addOwner(kind string, name []byte) {
	switch kind {
	case "Deployment":
		p.Tags.Add("kube_deployment", name)
	case "ReplicaSet":
		p.Tags.Add("kube_deployment", base(replicaSetOfDeployment, name))
		if p.label("rollouts-pod-template-hash") != nil {
			p.Tags.Add("kube_argo_rollout", base(replicaSetOfDeployment, name))
		}
		p.Tags.Add("kube_replica_set", name)
	case "StatefulSet":
		p.Tags.Add("kube_stateful_set", name)
	case "DaemonSet":
		p.Tags.Add("kube_daemon_set", name)
	case "ReplicationController":
		p.Tags.Add("kube_replication_controller", name)
	case "Job":
		p.Tags.Add("kube_cronjob", base(jobOfCronJob, name))
		p.Tags.Add("kube_job", name)
	}
}
