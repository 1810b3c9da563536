package platform

import (
	"bytes"
	"slices"
	"strings"

	"datadoglogs/plugin/internal/entry/packed"
	"datadoglogs/plugin/internal/entry/scan"
)

// A FileLine is a line of a container's log file. The runtime has wrapped what the application wrote.
type FileLine struct {
	Time, Text []byte
	Stderr     bool
	IsPiece    bool // the text goes on in the next line
}

// ReadFileLine knows the formats of CRI runtimes and of Docker. It does not check the time.
// The result points into the line, or into the buffer.
func ReadFileLine(line []byte, buffer *[]byte) (FileLine, bool) {
	if bytes.HasPrefix(line, []byte(`{"log":"`)) {
		return readDockerLine(line, buffer)
	}
	return readCRILine(line)
}

// readCRILine reads `2027-01-08T10:00:00.123456789Z stdout F text`. A piece has P for F.
func readCRILine(line []byte) (f FileLine, ok bool) {
	space := []byte(" ")
	at, rest, _ := bytes.Cut(line, space)
	stream, rest, _ := bytes.Cut(rest, space)
	mark, text, _ := bytes.Cut(rest, space)
	f = FileLine{Time: at, Text: text, Stderr: string(stream) == "stderr", IsPiece: string(mark) == "P"}
	return f, (f.Stderr || string(stream) == "stdout") && (f.IsPiece || string(mark) == "F")
}

// readDockerLine reads `{"log":"text\n","stream":"stdout","time":"…"}`. A piece has no \n.
func readDockerLine(line []byte, buffer *[]byte) (f FileLine, ok bool) {
	for m := range scan.Members(line) {
		switch string(m.Name()) {
		case "log":
			*buffer = scan.AppendText((*buffer)[:0], m.Value)
			f.Text = *buffer
			f.IsPiece = !bytes.HasSuffix(f.Text, []byte("\n"))
		case "stream":
			f.Stderr = string(m.Value) == `"stderr"`
			ok = f.Stderr || string(m.Value) == `"stdout"`
		case "time":
			f.Time = bytes.Trim(m.Value, `"`)
		}
	}
	return f, ok
}

// excludesStream follows fluentbit.io/exclude as the kubernetes filter does. The last
// annotation for the container decides, or else the first one for the whole pod.
func excludesStream(annotations packed.Value, container, stream string) bool {
	var decisive packed.Value
	for key, value := range annotations.Members() {
		ending, isExclusion := strings.CutPrefix(string(key.Text()), "fluentbit.io/exclude")
		ending = strings.TrimPrefix(ending, "_"+stream)
		if isExclusion && (ending == "-"+container || ending == "" && decisive == nil) {
			decisive = value
		}
	}
	return slices.Contains([]string{"true", "on", "yes"}, strings.ToLower(string(decisive.Text())))
}
