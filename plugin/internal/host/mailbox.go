package host

import "sync"

// A mailbox carries work from goroutines to a thread of the host. Only there
// can a coroutine be resumed, or a line reach Log_File.
type mailbox struct {
	posted     chan struct{} // wakes a blocking flush
	wakeEngine func()        // set where flushes park

	mu      sync.Mutex
	tasks   []func()
	awake   bool // a wake is under way
	closed  bool
	running sync.Mutex // keeps the order where several workers publish
}

// post queues a task and wakes the host.
func (m *mailbox) post(task func()) {
	m.leave(task)
	m.wake()
}

// leave queues a task that can wait for the next wake.
func (m *mailbox) leave(task func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tasks = append(m.tasks, task)
}

func (m *mailbox) wake() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.awake || m.closed {
		return
	}
	m.awake = true
	if m.wakeEngine != nil {
		m.wakeEngine()
	}
	select {
	case m.posted <- struct{}{}:
	default:
	}
}

// close keeps a late timer from waking a descriptor that is gone.
func (m *mailbox) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
}

// publish runs the queued tasks. Only a thread of the host calls it.
func (in *Instance) publish() {
	m := &in.mailbox
	m.running.Lock()
	defer m.running.Unlock()
	m.mu.Lock()
	tasks := m.tasks
	m.tasks, m.awake = nil, false
	m.mu.Unlock()
	for _, task := range tasks {
		task()
	}
}
