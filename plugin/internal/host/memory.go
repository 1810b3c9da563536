package host

import (
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/unix"
)

const wordSize = unsafe.Sizeof(uintptr(0))

// A memory reads words that may be no pointers at all. It passes them through a
// pipe, so a bad address gives an error and no signal.
type memory struct{ pipe [2]int }

// withMemory runs work unless the process is out of descriptors.
func withMemory(work func(memory)) {
	var m memory
	if unix.Pipe2(m.pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return
	}
	defer func() { _, _ = unix.Close(m.pipe[0]), unix.Close(m.pipe[1]) }()
	work(m)
}

// word is 0 where the address cannot be read.
func (m memory) word(address uintptr) uintptr {
	var bytes [8]byte
	if _, _, errno := unix.Syscall(unix.SYS_WRITE, uintptr(m.pipe[1]), address, uintptr(len(bytes))); errno != 0 {
		return 0
	}
	if count, _ := unix.Read(m.pipe[0], bytes[:]); count != len(bytes) {
		return 0
	}
	return uintptr(binary.NativeEndian.Uint64(bytes[:]))
}

// links returns those of the struct mk_list at head, or nil if there is none.
func (m memory) links(head uintptr) (links []uintptr) {
	for link := head; ; {
		next := m.word(link + wordSize)
		if next == 0 || m.word(next) != link {
			return nil
		}
		if next == head {
			return links
		}
		link, links = next, append(links, next)
	}
}

// pointer is for an address in C memory that has passed its checks.
func pointer(address uintptr) unsafe.Pointer { return unsafe.Add(nil, address) }
