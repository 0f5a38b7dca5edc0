package schemas

// Setup is what `pifleet setup` tells the Pi extension, without a daemon.
type Setup struct {
	Version    string    `json:"version"`
	Toolsets   []Toolset `json:"toolsets"`
	ShowStatus bool      `json:"showStatus"`
	// CancelOnExit is the config's onParentExit.
	CancelOnExit bool `json:"cancelOnExit"`
	// Guidance goes into the system prompt, and lists the roles.
	Guidance string `json:"guidance"`
	// RolesWantContext says that a spawn needs the conversation even if it does not ask for it.
	RolesWantContext bool `json:"rolesWantContext"`
	// OwnersDir holds a file, named by the SHA-256 of its id, for each owner
	// with pending work. ProjectFile holds the ProjectNews, if there is any.
	OwnersDir   string   `json:"ownersDir"`
	ProjectFile string   `json:"projectFile"`
	Warnings    []string `json:"warnings"`
}

// ProjectNews is one line about a project's undelivered results.
type ProjectNews struct {
	Version int    `json:"version"`
	Text    string `json:"text"`
	// Latest is when the newest of them settled.
	Latest int64 `json:"latest"`
}

// Connection is what `pifleet connect` tells the Pi extension.
type Connection struct {
	URL      string `json:"url"`
	User     string `json:"user"`
	Password string `json:"password"`
	EnvDir   string `json:"envDir"`
}
