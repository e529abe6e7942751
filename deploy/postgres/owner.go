package postgres

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// account is the user that PostgreSQL runs as, since it refuses root. A nil account is
// the current user.
type account struct{ uid, gid uint32 }

func chooseOwner(dataDir string) (*account, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	// An existing cluster stays with its user, who may want to run it again.
	if info, err := os.Stat(dataDir); err == nil && ownerOf(info).uid != 0 {
		owner := ownerOf(info)
		return &owner, nil
	}
	for _, name := range []string{"postgres", "nobody"} {
		u, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, uidErr := strconv.ParseUint(u.Uid, 10, 32)
		gid, gidErr := strconv.ParseUint(u.Gid, 10, 32)
		if uidErr == nil && gidErr == nil && uid != 0 {
			return &account{uid: uint32(uid), gid: uint32(gid)}, nil
		}
	}
	return nil, errors.New("PostgreSQL refuses to run as root and there is no user named postgres or nobody; " +
		"add one, or start Waypost as an ordinary user")
}

func ownerOf(info fs.FileInfo) account {
	stat := info.Sys().(*syscall.Stat_t)
	return account{uid: stat.Uid, gid: stat.Gid}
}

func (a *account) credential() *syscall.Credential {
	if a == nil {
		return nil
	}
	return &syscall.Credential{Uid: a.uid, Gid: a.gid}
}

// claim closes dir to other users and gives it to the account, with its contents, which
// belong to root after root has copied them.
func (a *account) claim(dir string) error {
	// The root keeps a link planted in the folder from leading anywhere else.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.Chmod(".", 0o700); err != nil || a == nil {
		return err
	}
	info, err := root.Stat(".")
	if err != nil || ownerOf(info) == *a {
		return err
	}
	err = fs.WalkDir(root.FS(), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		return root.Lchown(path, int(a.uid), int(a.gid))
	})
	if err != nil {
		return err
	}
	// The folder goes last, so that an interrupted pass is repeated.
	return root.Chown(".", int(a.uid), int(a.gid))
}
