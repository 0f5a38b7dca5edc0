package extension

import (
	"fmt"
	"strings"

	"github.com/evanw/esbuild/pkg/api"
)

// parentFiles returns what an installation holds: the entry that Pi compiles,
// the npm manifest, and the other sources as one function of a require.
func parentFiles() (map[string]string, error) {
	parent := read("parent")
	embedded := api.Plugin{Name: "embedded", Setup: func(build api.PluginBuild) {
		build.OnResolve(api.OnResolveOptions{Filter: "."}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
			name, ours := strings.CutPrefix(args.Path, "./")
			return api.OnResolveResult{Path: name, Namespace: "parent", External: !ours}, nil
		})
		build.OnLoad(api.OnLoadOptions{Filter: ".", Namespace: "parent"}, func(args api.OnLoadArgs) (api.OnLoadResult, error) {
			return api.OnLoadResult{Contents: new(parent[args.Path]), Loader: api.LoaderTS}, nil
		})
	}}
	built := api.Build(api.BuildOptions{
		EntryPoints: []string{"./attach.ts"}, Plugins: []api.Plugin{embedded}, Bundle: true,
		Platform: api.PlatformNode, Format: api.FormatCommonJS, Supported: map[string]bool{"dynamic-import": false},
		Define: map[string]string{"import.meta.dirname": "__dirname"},
		Banner: map[string]string{"js": `"use strict"; module.exports = (require, module = {}) => {`},
		Footer: map[string]string{"js": "return module.exports; };"},
	})
	if len(built.Errors) > 0 {
		return nil, fmt.Errorf("cannot bundle the extension: %s", built.Errors[0].Text)
	}
	files := map[string]string{"attach.cjs": string(built.OutputFiles[0].Contents)}
	for _, name := range []string{"index.ts", "package.json", "package-lock.json"} {
		files[name] = parent[name]
	}
	return files, nil
}
