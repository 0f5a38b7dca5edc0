package schemas

// Setup is what `pifleet setup` tells the Pi extension, without a daemon.
type Setup struct {
	Version    string     `json:"version"`
	Toolsets   []Toolset  `json:"toolsets"`
	ShowStatus bool       `json:"showStatus"`
	Widget     WidgetMode `json:"widget"`
	// Project is the root of the conversation's project.
	Project string `json:"project"`
	// CancelOnExit is the config's onParentExit.
	CancelOnExit bool `json:"cancelOnExit"`
	// Guidance goes into the system prompt, and lists the roles and the workflows.
	Guidance string `json:"guidance"`
	// PreviewWorkflows is the config's confirmProjectWorkflows.
	PreviewWorkflows bool `json:"previewWorkflows"`
	// RolesWantContext says that a spawn needs the conversation even if it does not ask for it.
	RolesWantContext bool `json:"rolesWantContext"`
	// Roles holds those that a mention can start, and Mentions says whether there are mentions.
	Roles    []Handle `json:"roles"`
	Mentions bool     `json:"mentions"`
	// Settings are for other extensions, under the names that they know.
	Settings map[string]any `json:"settings"`
	// OwnersDir holds a file, named by the SHA-256 of its id, for each owner
	// with pending work. ProjectFile holds the ProjectNews, if there is any.
	OwnersDir   string   `json:"ownersDir"`
	ProjectFile string   `json:"projectFile"`
	Warnings    []string `json:"warnings"`
}

// Ladders is what `pifleet ladders` tells the Pi extension.
type Ladders struct {
	Roles []string `json:"roles"`
	// Files has the user's config and, in a trusted project, the project's.
	Files []LadderFile `json:"files"`
}

// LadderFile holds the ladders that one config file sets, by role in lower case.
type LadderFile struct {
	Scope   AgentScope        `json:"scope"`
	Path    string            `json:"path"`
	Ladders map[string][]Rung `json:"ladders"`
}

// LadderChange saves a role's ladder or, without one, removes it.
type LadderChange struct {
	Scope  AgentScope `json:"scope"`
	Role   string     `json:"role"`
	Ladder []Rung     `json:"ladder,omitempty"`
}

// Checkup is the result of `pifleet doctor`.
type Checkup struct {
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`
}

// Check is one finding. Unless its status is ok it has a fix.
type Check struct {
	Name   string `json:"name"`
	Status Health `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// Health is the status of a Check.
type Health string

// The statuses. Only Fail means that runs cannot work as configured.
const (
	OK   Health = "ok"
	Warn Health = "warn"
	Fail Health = "fail"
)

// Values lists every status.
func (Health) Values() []string { return values(OK, Warn, Fail) }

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
	// The rest is for a cluster. URL is then a list, with commas, and a User without a Password is a token.
	Machine string `json:"machine,omitempty"`
	Creds   string `json:"creds,omitempty"`
	TLS     bool   `json:"tls,omitempty"`
	CA      string `json:"ca,omitempty"`
	Cert    string `json:"cert,omitempty"`
	Key     string `json:"key,omitempty"`
}
