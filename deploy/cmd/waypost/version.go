package main

import (
	"fmt"
	"runtime"
)

// version is set by the linker.
var version = "dev"

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Printf("waypost %s (%s, %s/%s)\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
