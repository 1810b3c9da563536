package host

// #include <stdlib.h>
// #include "host.h"
import "C"

import (
	"slices"
	"strconv"
	"unsafe"
)

// A core reaches the fields that Fluent Bit keeps for itself in an output
// instance. Their offsets differ by version and build, so each is found by
// having the host set it in a scratch block and seeing what changes.
type core struct {
	config unsafe.Pointer // struct flb_config
	live   block
	lists  []int // the words at which property lists begin

	// carried are the words that the host's setter reads: the plugin and the configuration.
	carried []int

	workers, grace, retryLimit *int32
	retryLimitTyped            bool
}

// A block is C memory, seen as words.
type block []uintptr

func newBlock(words int) block {
	return unsafe.Slice((*uintptr)(C.calloc(C.size_t(words), C.sizeof_uintptr_t)), words)
}

func (b block) free()                           { C.free(b.at(0)) }
func (b block) at(word int) unsafe.Pointer      { return unsafe.Pointer(&b[word]) }
func (b block) pointer(word int) unsafe.Pointer { return *(*unsafe.Pointer)(b.at(word)) }
func (b block) list(word int) *C.struct_mk_list { return (*C.struct_mk_list)(b.at(word)) }
func (b block) ints() []int32                   { return unsafe.Slice((*int32)(b.at(0)), 2*len(b)) }

func (b block) firstChange(before []uintptr) int {
	for word := range b {
		if b[word] != before[word] {
			return word
		}
	}
	return -1
}

const (
	probeNumber = 21845
	probeName   = "datadog_logs_probe"
)

func findCore(plugin *C.struct_proxy_plugin) *core {
	if !exports("flb_context_get", "flb_output_set_property", "flb_config_set_property", "flb_kv_item_destroy", "flb_sds_destroy") ||
		C.flb_context_get() == nil {
		return nil
	}
	// The configuration is word 3 of the context, and the instance's last word.
	const mostWords = 512
	config := unsafe.Slice(C.flb_context_get(), 4)[3]
	words := unsafe.Slice((*uintptr)(plugin.instance), mostWords)
	last := slices.Index(words, uintptr(config))
	if config == nil || last < 0 {
		return nil
	}
	c := &core{config: config, live: words[:last+1]}
	context := slices.Index(c.live, uintptr(unsafe.Pointer(plugin.context)))
	if context < 1 {
		return nil
	}
	c.carried = []int{context - 1, last}
	for _, prefix := range []string{"", "net.", "oauth2."} {
		if !c.findList(prefix + probeName) {
			return nil
		}
	}

	number := strconv.Itoa(probeNumber)
	c.workers = c.findInt("workers", number, probeNumber)
	c.retryLimit = c.findInt("retry_limit", number, probeNumber)
	c.grace = findGrace(config)
	if c.workers == nil || c.grace == nil || c.retryLimit != (*int32)(c.live.at(context+1)) ||
		c.findInt("port", number, probeNumber) == nil || c.findInt("tls", "?", -1) == nil || c.findText("host") == nil {
		return nil
	}
	// Only since 5.0.3 does a flag tell a typed 1 from the default.
	typed := c.findInt("retry_limit", number, 1)
	c.retryLimitTyped = *c.retryLimit != 1 || typed != nil && *typed != 0
	return c
}

// findList adds a key to the live instance, sees which list grows, and takes it out again.
func (c *core) findList(key string) bool {
	before := slices.Clone(c.live)
	C.flb_output_set_property(c.live.at(0), cString(key), cString(probeName))
	word := c.live.firstChange(before)
	if word < 0 {
		return false
	}
	head := c.live.list(word)
	if head.prev.next != head || C.GoString(itemOf(head.prev).key) != key {
		return false
	}
	C.flb_kv_item_destroy(itemOf(head.prev))
	if !slices.Contains(c.lists, word) {
		c.lists = append(c.lists, word)
	}
	return c.live.firstChange(before) < 0
}

func itemOf(link *C.struct_mk_list) *C.struct_flb_kv {
	return (*C.struct_flb_kv)(unsafe.Add(unsafe.Pointer(link), -int(unsafe.Offsetof(C.struct_flb_kv{}.link))))
}

// probe sets a key in a scratch instance, and shows it to look, unless this
// version takes the key for a plugin's own and puts it in a list.
func (c *core) probe(key, value string, look func(scratch block, before []uintptr)) {
	scratch := newBlock(len(c.live))
	defer scratch.free()
	for _, word := range c.carried {
		scratch[word] = c.live[word]
	}
	for _, word := range c.lists {
		head := scratch.list(word)
		head.prev, head.next = head, head
	}
	before := slices.Clone(scratch)
	C.flb_output_set_property(scratch.at(0), cString(key), cString(value))
	for _, word := range c.lists {
		if head := scratch.list(word); head.next != head {
			C.flb_kv_item_destroy(itemOf(head.next))
			return
		}
	}
	look(scratch, before)
}

// findInt finds the live field that would hold stored if the key were set to typed.
func (c *core) findInt(key, typed string, stored int32) (field *int32) {
	c.probe(key, typed, func(scratch block, before []uintptr) {
		for i, value := range scratch.ints() {
			if value == stored && before[i/2] == 0 {
				field = &c.live.ints()[i]
			}
		}
	})
	return field
}

func (c *core) findText(key string) (field **C.char) {
	c.probe(key, probeName, func(scratch block, before []uintptr) {
		if word := scratch.firstChange(before); word >= 0 {
			if text := (*C.char)(scratch.pointer(word)); C.GoString(text) == probeName {
				C.flb_sds_destroy(text)
				field = (**C.char)(c.live.at(word))
			}
		}
	})
	return field
}

func findGrace(config unsafe.Pointer) *int32 {
	// Up to 3.2 the configuration holds a table of all tasks.
	const mostWords = 8 << 10
	scratch := newBlock(mostWords)
	defer scratch.free()
	C.flb_config_set_property(scratch.at(0), cString("grace"), cString(strconv.Itoa(probeNumber)))
	at := slices.Index(scratch.ints(), probeNumber)
	if at < 0 {
		return nil
	}
	return &unsafe.Slice((*int32)(config), at+1)[at]
}

// endGrace makes an engine that is stopping do so at its next tick.
func (c *core) endGrace() { *c.grace = 1 }

// liftDefaultRetryLimit keeps the host from dropping a chunk that is handed back twice.
func (c *core) liftDefaultRetryLimit() {
	if !c.retryLimitTyped {
		*c.retryLimit = unlimitedRetries
	}
}

const unlimitedRetries = -1
