module datadoglogs

go 1.27.0

require (
	github.com/agnivade/levenshtein v1.2.2
	github.com/dustin/go-humanize v1.1.0
	github.com/fluent/fluent-bit-go v0.0.0-20260909064720-9895046d00ce
	github.com/gofrs/flock v0.13.2
	github.com/google/go-cmp v0.7.0
	github.com/google/renameio/v2 v2.0.2
	github.com/json-iterator/go v1.1.12
	github.com/klauspost/compress v1.21.1
	github.com/tinylib/msgp v1.6.5
	go.uber.org/goleak v1.3.0
	golang.org/x/net v0.65.0
	golang.org/x/sync v0.25.0
	golang.org/x/sys v0.51.0
	pgregory.net/rapid v1.3.0
)

require (
	github.com/go-viper/mapstructure/v2 v2.6.0 // indirect
	github.com/modern-go/concurrent v0.0.0-20180306012644-bacd9c7ef1dd // indirect
	github.com/modern-go/reflect2 v1.0.2 // indirect
	github.com/philhofer/fwd v1.2.1 // indirect
	// The version that fluent-bit-go asks for. The plugin never calls it, and 1.3.2 grows the object from 12.5 to 18 MB.
	github.com/ugorji/go/codec v1.1.7 // indirect
	golang.org/x/text v0.45.0 // indirect
)
