package config

import (
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	maxKeyLength    = 1024
	keyFileInterval = time.Second
)

var errNotAKey = errors.New("not an API key, which is one word of letters and digits")

func checkKey(key string) error {
	// A placeholder such as <API_KEY> is no key either.
	if key == "" || len(key) > maxKeyLength || key[0] == '<' || isVariable(key) || strings.ContainsFunc(key, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return errNotAKey
	}
	return nil
}

func (r *reader) apiKey() func() string {
	source, key, path := "apikey", r.text("apikey", ""), r.text("apikey_file", "")
	switch {
	case r.has("apikey") && r.has("apikey_file"):
		r.fail("apikey_file", "apikey is set too; keep one of the two")
	case path != "":
		file := &keyFile{path: path}
		if err := file.read(); err != nil {
			r.fail("apikey_file", "%v", err)
		}
		return file.current
	case !r.has("apikey") && !r.failed["apikey_file"]:
		source = "DD_API_KEY"
		key = r.getenv(source)
		if key == "" {
			r.fail("apikey", "missing; set apikey or apikey_file, or DD_API_KEY in the environment; to try the output with no key, write `preview on`")
		}
	}
	if err := checkKey(key); key != "" && err != nil {
		r.fail(source, "%v", err)
	}
	return func() string { return key }
}

// A keyFile follows a key that is rotated while the plugin runs.
type keyFile struct {
	path string

	mu     sync.Mutex
	key    string
	readAt time.Time
}

func (f *keyFile) current() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.readAt) >= keyFileInterval {
		// A file is briefly missing or empty while it is replaced; the last key serves meanwhile.
		_ = f.read()
	}
	return f.key
}

func (f *keyFile) read() error {
	f.readAt = time.Now()
	file, err := os.Open(f.path)
	if err != nil {
		// The path is left out, in case it is a key under the wrong setting.
		return errors.New("cannot open the file: " + errors.Unwrap(err).Error())
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, 2*maxKeyLength))
	if err != nil {
		return err
	}
	key := unquote(string(content))
	if key == "" {
		return errors.New("the file is empty; write the API key into it")
	}
	if err := checkKey(key); err != nil {
		return errors.New("the file's content is " + err.Error())
	}
	f.key = key
	return nil
}
