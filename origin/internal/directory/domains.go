package directory

import (
	"strings"

	"waypost/origin/internal/store"
	"waypost/shared/link"
)

// Domains is the domains at one moment.
type Domains struct {
	Default store.Domain
	byHost  map[string]store.Domain
	byID    map[link.DomainID]store.Domain
}

func indexDomains(all []store.Domain) *Domains {
	d := &Domains{byHost: map[string]store.Domain{}, byID: map[link.DomainID]store.Domain{}}
	for _, domain := range all {
		d.byHost[domain.Host], d.byID[domain.ID] = domain, domain
		if domain.Default {
			d.Default = domain
		}
	}
	return d
}

// ByHost returns the domain with this host, in any case and with or without a final dot.
func (d *Domains) ByHost(host string) (store.Domain, bool) {
	domain, ok := d.byHost[strings.TrimSuffix(strings.ToLower(host), ".")]
	return domain, ok
}

// ByID returns the domain that a link is on.
func (d *Domains) ByID(id link.DomainID) store.Domain { return d.byID[id] }

// For returns the domain that a workspace means by host, if it may use it. An empty
// host means the default domain.
func (d *Domains) For(workspace store.WorkspaceID, host string) (store.Domain, bool) {
	if host == "" {
		return d.Default, true
	}
	domain, ok := d.ByHost(host)
	return domain, ok && (domain.Shared || domain.Workspace == workspace)
}
