package testenv

import "os"

// account is the user that a child runs as.
type account int

const (
	sameUser account = iota
	nobody
	// renamedRoot is root under nobody's id, in a user namespace. It can reach a checkout in root's home
	// folder, which nobody cannot, but most containers forbid it.
	renamedRoot
)

const nobodyID = 65534

// unprivilegedAccounts lists the accounts to try for a server that refuses to run as root.
func unprivilegedAccounts() []account {
	if os.Geteuid() != 0 {
		return []account{sameUser}
	}
	return []account{nobody, renamedRoot}
}

// own gives a file to the account.
func (a account) own(path string) error {
	if a != nobody {
		return nil
	}
	return os.Chown(path, nobodyID, nobodyID)
}
