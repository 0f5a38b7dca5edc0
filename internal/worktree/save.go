package worktree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pifleet/pifleet/internal/files"
	"github.com/pifleet/pifleet/schemas"
)

const linkMode, repositoryMode = "120000", "160000"

// save writes all that differs from the base, committed or not, as the patch.
// It makes no commit, so no hook or signing prompt can stand in its way.
func (t Tree) save(ctx context.Context, git Git) (*schemas.Changes, error) {
	_, unsaved := git.run(ctx, "add", "--all", "--ignore-errors")
	tree, err := git.run(ctx, "write-tree")
	if err != nil {
		return nil, errors.Join(unsaved, err)
	}
	leftOut, err := t.leftOut(ctx, git, tree)
	unsaved = errors.Join(unsaved, err)
	trees := []string{t.Base, tree, "--", "."}
	for _, path := range leftOut {
		trees = append(trees, ":(exclude,literal)"+path)
	}
	if err := files.Commit(t.patch, func(to io.Writer) error { return git.diff(ctx, to, trees...) }); err != nil {
		return nil, err
	}
	counts, err := git.fields(ctx, append([]string{"diff-tree", "-r", "-z", "--numstat", "--no-renames"}, trees...)...)
	changes := &schemas.Changes{Files: len(counts)}
	for _, line := range counts {
		// A binary file has dashes for numbers.
		columns := strings.SplitN(line, "\t", 3)
		insertions, _ := strconv.Atoi(columns[0])
		deletions, _ := strconv.Atoi(columns[1])
		changes.Insertions, changes.Deletions = changes.Insertions+insertions, changes.Deletions+deletions
	}
	return changes, errors.Join(unsaved, err)
}

// leftOut lists the paths that do not belong in the patch: new links into the main checkout,
// as to its dependencies, and repositories within this one. Work in those is an error.
func (t Tree) leftOut(ctx context.Context, git Git, tree string) (paths []string, err error) {
	raw, err := git.fields(ctx, "diff-tree", "-r", "-z", "--no-renames", "--diff-filter=d", t.Base, tree)
	var repositories []string
	for entry := range slices.Chunk(raw, 2) {
		// ":<old mode> <new mode> <old id> <new id> <status>", then the path.
		about, path := strings.Fields(entry[0]), entry[1]
		if about[1] == repositoryMode {
			repositories = append(repositories, path)
		} else if about[1] == linkMode && about[4] == "A" && t.linksToCheckout(path) {
			paths = append(paths, path)
		}
	}
	paths = append(paths, repositories...)
	status, statusErr := git.fields(ctx, "status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=none")
	for _, entry := range status {
		// The third column is S, then three dots unless a submodule has edits of its own.
		if columns := strings.SplitN(entry, " ", 9); len(columns) == 9 && columns[2][0] == 'S' && columns[2] != "S..." {
			repositories = append(repositories, columns[8])
		}
	}
	if len(repositories) > 0 {
		return paths, fmt.Errorf("%s is a repository of its own", repositories[0])
	}
	return paths, errors.Join(err, statusErr)
}

func (t Tree) linksToCheckout(path string) bool {
	within := func(dir, path string) bool {
		dir, _ = filepath.EvalSymlinks(dir)
		below, err := filepath.Rel(dir, path)
		return err == nil && filepath.IsLocal(below)
	}
	target, err := filepath.EvalSymlinks(filepath.Join(t.Path, path))
	return err == nil && within(t.Checkout, target) && !within(t.Path, target)
}
