package config

// Repos says which git repositories a worker uses, and how it signs in to them.
type Repos struct {
	Allow       []string                  `yaml:"allow" secret:"password" help:"The URL prefixes of the repositories that jobs may name. Unset: any if the worker allows the local backend, and otherwise none."`
	Credentials map[string]RepoCredential `yaml:"credentials"`
	AuthorName  string                    `yaml:"author_name" default:"drover" help:"The author of runs' commits."`
	AuthorEmail string                    `yaml:"author_email" default:"drover@localhost" help:"That author's address."`
}

// RepoCredential is the login for the repositories below one URL prefix.
type RepoCredential struct {
	Prefix     string `yaml:"prefix" secret:"password" help:"The start of the URLs that it is for, such as https://github.com/team or git@github.com:team."`
	Token      string `yaml:"token" secret:"true" help:"The token for git over HTTP, and for pull requests."`
	Username   string `yaml:"username" default:"x-access-token" help:"The name that git sends with the token."`
	SSHKey     string `yaml:"ssh_key" as:"path" help:"The file of the private key, without a passphrase. Unset: SSH's own keys."`
	KnownHosts string `yaml:"known_hosts" as:"path" help:"The file with the server's public key. Unset: SSH's own."`
	Forge      string `yaml:"forge" oneof:"github,gitlab,gitea" help:"The API for pull requests. Unset: github or gitlab if the host's name has that word, and otherwise gitea."`
	APIURL     string `yaml:"api_url" as:"url" schemes:"http,https" help:"The root of that API, such as https://git.example.com/api/v1. Unset: the usual place on the repository's host."`
}
