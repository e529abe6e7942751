package feed

import (
	"time"

	"waypost/shared/link"
	"waypost/shared/wire"
)

// Row is one version of a link. Its encoding is also what replicas store.
type Row struct {
	// Number is the change that wrote this version.
	Number Number
	link.Link
}

// Domain is one version of a domain.
type Domain struct {
	Number Number
	ID     link.DomainID
	// Host is in lower case and ASCII, without a port.
	Host string
	// Default marks the domain that also answers for localhost and IP addresses.
	Default bool
}

// Flags say which optional fields follow. A new field takes a new flag, so stored
// rows stay readable, and an older binary refuses a row that it would misread.
const (
	rowDeleted = 1 << iota
	rowForwardsQuery
	rowStarts
	rowExpires
	rowPinned
	rowFlagLimit
)

const (
	domainDefault = 1 << iota
	domainFlagLimit
)

func flag(set bool, bit int) int {
	if set {
		return bit
	}
	return 0
}

// Append appends the row's encoding. A deleted link leaves its destination behind.
func (r *Row) Append(dst []byte) []byte {
	dst = wire.AppendInt(dst, flag(r.Deleted, rowDeleted)|flag(r.ForwardQuery, rowForwardsQuery)|
		flag(!r.StartsAt.IsZero(), rowStarts)|flag(!r.ExpiresAt.IsZero(), rowExpires)|flag(r.Pinned, rowPinned))
	dst = wire.AppendInt(dst, r.Number)
	dst = wire.AppendInt(dst, r.ID)
	dst = wire.AppendInt(dst, r.Domain)
	dst = wire.AppendText(dst, r.Code)
	dst = wire.AppendInt(dst, r.Status)
	if r.Deleted {
		dst = wire.AppendText(dst, "")
	} else {
		dst = wire.AppendText(dst, r.URL)
	}
	if !r.StartsAt.IsZero() {
		dst = wire.AppendInt(dst, r.StartsAt.UnixMicro())
	}
	if !r.ExpiresAt.IsZero() {
		dst = wire.AppendInt(dst, r.ExpiresAt.UnixMicro())
	}
	return dst
}

// Decode fills r from its encoding without allocating; r's strings share data's memory.
func (r *Row) Decode(data string) error {
	in := wire.NewReader(data)
	flags := in.Int()
	if flags < 0 || flags >= rowFlagLimit {
		return wire.ErrVersion
	}
	*r = Row{Number: Number(in.Int())}
	r.ID = link.ID(in.Int())
	r.Domain = readDomainID(&in)
	r.Code = in.Text()
	r.Status = int(in.Int())
	r.URL = in.Text()
	r.Deleted, r.ForwardQuery, r.Pinned = flags&rowDeleted != 0, flags&rowForwardsQuery != 0, flags&rowPinned != 0
	if flags&rowStarts != 0 {
		r.StartsAt = time.UnixMicro(in.Int()).UTC()
	}
	if flags&rowExpires != 0 {
		r.ExpiresAt = time.UnixMicro(in.Int()).UTC()
	}
	return in.Err()
}

// Append appends the domain's encoding.
func (d *Domain) Append(dst []byte) []byte {
	dst = wire.AppendInt(dst, flag(d.Default, domainDefault))
	dst = wire.AppendInt(dst, d.Number)
	dst = wire.AppendInt(dst, d.ID)
	return wire.AppendText(dst, d.Host)
}

// Decode fills d from its encoding.
func (d *Domain) Decode(data string) error {
	in := wire.NewReader(data)
	flags := in.Int()
	if flags < 0 || flags >= domainFlagLimit {
		return wire.ErrVersion
	}
	*d = Domain{Number: Number(in.Int()), ID: readDomainID(&in), Host: in.Text(), Default: flags&domainDefault != 0}
	return in.Err()
}

func readDomainID(in *wire.Reader) link.DomainID {
	wide := in.Int()
	id := link.DomainID(wide) //nolint:gosec // checked on the next line
	if int64(id) != wide {
		in.Fail()
	}
	return id
}
