package schemas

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
