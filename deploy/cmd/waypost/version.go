package main

import (
	"fmt"
	"io"
	"runtime"
)

// version is set by the linker.
var version = "dev"

type versionCommand struct{}

func (versionCommand) Run(out io.Writer) error {
	_, err := fmt.Fprintf(out, "waypost %s (%s, %s/%s)\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
