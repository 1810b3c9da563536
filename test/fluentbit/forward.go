package fluentbit

import (
	"io"
	"net"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// A Forwarder is a client of the forward input.
type Forwarder struct{ conn net.Conn }

// Connect waits for the process's forward input.
func (p *Process) Connect() (*Forwarder, error) {
	var f Forwarder
	err := p.Await(time.Minute, func() bool {
		var err error
		f.conn, err = net.Dial("tcp", net.JoinHostPort(p.IP, ForwardPort))
		return err == nil
	})
	return &f, err
}

// Send hands packed records over as one message, so that they land in one chunk.
func (f *Forwarder) Send(tag string, chunk []byte) error {
	return f.send(tag, chunk, msgp.AppendMapHeader(nil, 0))
}

// SendAndWait is Send, and returns once Fluent Bit has stored this and each earlier message.
func (f *Forwarder) SendAndWait(tag string, chunk []byte) error {
	if err := f.send(tag, chunk, msgp.AppendMapStrStr(nil, map[string]string{"chunk": "id"})); err != nil {
		return err
	}
	_, err := io.ReadFull(f.conn, msgp.AppendMapStrStr(nil, map[string]string{"ack": "id"}))
	return err
}

// send always has options, as Fluent Bit 3.2 reads them even where there are none.
func (f *Forwarder) send(tag string, chunk, options []byte) error {
	head := msgp.AppendBytesHeader(msgp.AppendString(msgp.AppendArrayHeader(nil, 3), tag), uint32(len(chunk)))
	if err := f.conn.SetDeadline(time.Now().Add(2 * time.Minute)); err != nil {
		return err
	}
	_, err := (&net.Buffers{head, chunk, options}).WriteTo(f.conn)
	return err
}

// Close ends the connection.
func (f *Forwarder) Close() { _ = f.conn.Close() }
