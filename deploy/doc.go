// Package deploy holds what turns the roles into something to run: the waypost command
// and the launchers for PostgreSQL and NATS. Its tests check the repository's layout.
package deploy
