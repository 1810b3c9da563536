package host

// #include "host.h"
import "C"

import "unsafe"

// A Metric appears in Fluent Bit's own endpoint as fluentbit_datadog_logs_<name>,
// labelled with the instance's name or alias. Fluent Bit frees it with the instance.
type Metric struct {
	instance *Instance
	kind     C.enum_notice_kind
	native   unsafe.Pointer // nil in a host without metrics
}

// Counter makes a counter with one more label, or none if that is empty.
func (in *Instance) Counter(name, help, label string) *Metric {
	return in.newMetric(C.COUNTER, name, help, label, nil)
}

// Gauge makes a gauge.
func (in *Instance) Gauge(name, help string) *Metric {
	return in.newMetric(C.GAUGE, name, help, "", nil)
}

// Histogram makes a histogram with the given upper bounds.
func (in *Instance) Histogram(name, help string, bounds ...float64) *Metric {
	return in.newMetric(C.HISTOGRAM, name, help, "", bounds)
}

func (in *Instance) newMetric(kind C.enum_notice_kind, name, help, label string, bounds []float64) *Metric {
	m := &Metric{instance: in, kind: kind}
	// A host built without metrics leaves this entry of its API unset.
	if exports("flb_output_get_cmt_instance", "cmt_counter_create", "cmt_counter_add", "cmt_gauge_create", "cmt_gauge_add",
		"cmt_histogram_create", "cmt_histogram_buckets_create_size", "cmt_histogram_observe", "cfl_time_now") {
		m.native = C.host_new_metric(in.c.api, in.native, kind, cString(name), cString(help), cString(label),
			(*C.double)(unsafe.SliceData(bounds)), C.size_t(len(bounds)))
	}
	return m
}

// Add adds to a counter or a gauge, or observes a value in a histogram. Any goroutine may call it.
func (m *Metric) Add(value float64) { m.AddLabelled("", value) }

// AddLabelled is Add for a counter that has a label.
func (m *Metric) AddLabelled(label string, value float64) {
	if m.native != nil {
		m.instance.ifAlive(func() { C.host_notify(m.instance.c, m.kind, m.native, C.double(value), cString(label)) })
	}
}
