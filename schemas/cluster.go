package schemas

// Cluster describes the processes of a fleet that spans machines.
type Cluster struct {
	Leader   string   `json:"leader" jsonschema:"The controller that answers. The pid, the version and the state folder of the status are its."`
	Machine  string   `json:"machine" jsonschema:"The leader's."`
	Standbys []string `json:"standbys"`
	Workers  []Worker `json:"workers"`
}

// Worker is a process that takes runs.
type Worker struct {
	Name    string            `json:"name"`
	Machine string            `json:"machine" jsonschema:"Workers that share an agent directory have the same."`
	State   WorkerState       `json:"state"`
	Slots   int               `json:"slots"`
	Running int               `json:"running" jsonschema:"Slots held."`
	Labels  map[string]string `json:"labels,omitempty"`
	Private bool              `json:"private,omitempty" jsonschema:"It takes only its own machine's runs."`
	PID     int               `json:"pid"`
	Version string            `json:"version"`
}

// WorkerState says whether a worker is given new runs.
type WorkerState string

// A silent worker keeps its runs until its lease has run out, and is then no longer listed.
const (
	WorkerReady    WorkerState = "ready"
	WorkerDraining WorkerState = "draining"
	WorkerSilent   WorkerState = "silent"
)

// Values lists every state.
func (WorkerState) Values() []string { return values(WorkerReady, WorkerDraining, WorkerSilent) }

// Beat appears each second on pifleet.leader.v1 while a cluster has a leader.
type Beat struct {
	Version   int   `json:"version"`
	ServingMs int64 `json:"servingMs" jsonschema:"An unanswered request that is older than this is lost; repeat it."`
}
