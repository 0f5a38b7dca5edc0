package schemas

import "embed"

// JSON holds the generated JSON Schemas, as json/<TypeName>.schema.json.
//
//go:embed json
var JSON embed.FS
