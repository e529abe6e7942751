package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"waypost/deploy/internal/datadir"
)

// Each group of flags belongs to one concern, so that a command embeds those of the
// roles it runs. The roles' own groups are in roles.go.

// dataFlags are for commands that keep state on disk.
type dataFlags struct {
	Data string `default:"${data}" placeholder:"DIR" help:"Folder for all state (default: ${default})."`
}

func (f dataFlags) open() (*datadir.Dir, error) {
	if f.Data == "" {
		return nil, errors.New("--data is empty; name a folder")
	}
	return datadir.Open(f.Data)
}

// joinFlags are for nodes that join an origin in another process.
type joinFlags struct {
	Origin    string `required:"" placeholder:"URL" help:"The origin's URL, which serve prints as API."`
	Token     string `placeholder:"TOKEN" help:"This node's token, from POST /v1/edges."`
	TokenFile string `placeholder:"FILE" help:"Read the token from a file, which keeps it out of the process list."`
}

func (f joinFlags) token() (string, error) {
	switch {
	case f.Token != "" && f.TokenFile != "":
		return "", errors.New("both --token and --token-file are set, perhaps through the environment; keep one")
	case f.Token != "":
		return f.Token, nil
	case f.TokenFile == "":
		return "", errors.New("give --token or --token-file; POST /v1/edges on the origin makes a token")
	}
	token, err := readSecret(f.TokenFile)
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	return token, nil
}

const maxSecretBytes = 4096

func readSecret(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxSecretBytes+1))
	if err != nil {
		return "", err
	}
	words := strings.Fields(string(text))
	if len(words) != 1 || len(text) > maxSecretBytes {
		return "", fmt.Errorf("%s must hold only the secret, in at most %d bytes", path, maxSecretBytes)
	}
	return words[0], nil
}
