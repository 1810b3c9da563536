package platform

import (
	"bytes"
	"slices"
	"strings"
)

// Task describes a container on ECS, or under Docker's fluentd driver, as the Datadog Agent does.
func Task(value Lookup, tag string) *Container {
	text := func(key string) []byte { return bytes.Clone(value(key).Text()) }
	family, version, _ := bytes.Cut(afterOrWhole(text("ecs_task_definition"), "task-definition/"), []byte(":"))
	dockerName := bytes.TrimPrefix(text("container_name"), []byte("/"))
	name := dockerName
	// On EC2, Docker's name is ecs-<family>-<version>-<name>-<random>.
	if rest, found := bytes.CutPrefix(name, slices.Concat([]byte("ecs-"), family, []byte("-"), version, []byte("-"))); found {
		name, _, _ = bytes.CutLast(rest, []byte("-"))
	}
	// That name has lost its underscores. FireLens's tag, <name>-firelens-<task>, has not.
	if inTag, _, found := strings.CutLast(tag, "-firelens-"); found && strings.ReplaceAll(inTag, "_", "") == string(name) {
		name = []byte(inTag)
	}
	name = firstOf(text("ecs_container_name"), name)
	arn, cluster := text("ecs_task_arn"), afterOrWhole(text("ecs_cluster"), "cluster/")
	region, account := placeOf(arn)

	c := &Container{Name: string(name), Annotated: true}
	c.Hostname.Guessed = text("ec2_instance_id")
	c.Tags.Add("container_id", text("container_id"))
	c.Tags.Add("container_name", dockerName)
	if len(firstOf(arn, cluster, family, text("ecs_container_name"))) > 0 {
		c.Tags.Add("ecs_container_name", name)
	}
	c.Tags.Add("ecs_cluster_name", cluster)
	c.Tags.Add("cluster_name", cluster)
	c.Tags.Add("task_family", family)
	c.Tags.Add("task_name", family)
	c.Tags.Add("task_version", version)
	c.Tags.Add("task_arn", arn)
	c.Tags.Add("region", region)
	c.Tags.Add("aws_account", account)
	c.addImage(text("container_image"), name)
	return c
}
