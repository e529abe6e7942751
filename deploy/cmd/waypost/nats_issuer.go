package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/nats-io/nkeys"

	"waypost/deploy/internal/durable"
)

type natsIssuerCommand struct {
	File string `arg:"" help:"The seed's file, for --nats-issuer-seed-file. It is made if missing and never replaced."`
}

func (*natsIssuerCommand) Help() string {
	return `It prints the public key, which is the issuer in the NATS servers' auth_callout.

Examples:

  waypost nats-issuer issuer.seed`
}

func (c *natsIssuerCommand) Run(out io.Writer) error {
	if _, err := os.Lstat(c.File); errors.Is(err, fs.ErrNotExist) {
		if err := writeIssuerSeed(c.File); err != nil {
			return fmt.Errorf("make the issuer's seed: %w", err)
		}
	}
	seed, err := readSecret(c.File)
	if err != nil {
		return err
	}
	issuer, err := issuerOf(seed)
	if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	_, err = fmt.Fprintln(out, issuer)
	return err
}

func writeIssuerSeed(path string) error {
	key, err := nkeys.CreateAccount()
	if err != nil {
		return err
	}
	seed, err := key.Seed()
	if err != nil {
		return err
	}
	return durable.WriteFile(path, append(seed, '\n'))
}

// issuerOf returns the public key of an account's seed.
func issuerOf(seed string) (string, error) {
	key, err := nkeys.FromSeed([]byte(seed))
	if err != nil || nkeys.CompatibleKeyPair(key, nkeys.PrefixByteAccount) != nil {
		return "", errors.New("not an account's seed, which starts with SA; waypost nats-issuer makes one")
	}
	return key.PublicKey()
}
