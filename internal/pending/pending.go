// Package pending keeps the marker files from which a starting Pi learns,
// without connecting, whether anything is waiting for it.
package pending

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pifleet/pifleet/internal/files"
	"github.com/pifleet/pifleet/internal/home"
	"github.com/pifleet/pifleet/schemas"
)

func hashed(name string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(name))) }

// ProjectFile is where a project's news is written.
func ProjectFile(dir home.Dir, project string) string {
	return filepath.Join(dir.PendingProjects(), hashed(project)+".json")
}

// MarkOwner records whether an owner has unfinished runs or undelivered results.
func MarkOwner(dir home.Dir, owner string, pending bool) error {
	path := filepath.Join(dir.PendingOwners(), hashed(owner))
	if pending {
		return os.WriteFile(path, nil, 0o600)
	}
	return remove(path)
}

// MarkProject records a project's news, or that there is none.
func MarkProject(dir home.Dir, project string, news schemas.ProjectNews) error {
	if news.Text == "" {
		return errors.Join(remove(ProjectFile(dir, project)), remove(ProjectFile(dir, project)+".seen"))
	}
	content, err := json.Marshal(news)
	if err != nil {
		return err
	}
	return files.Replace(ProjectFile(dir, project), content)
}

// Reset removes the markers, which a crash may have left stale. It keeps the
// folders, which terminals watch, and the notes of what they have seen.
func Reset(dir home.Dir) (err error) {
	for _, folder := range []string{dir.PendingOwners(), dir.PendingProjects()} {
		entries, readErr := os.ReadDir(folder)
		err = errors.Join(err, readErr)
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) != ".seen" {
				err = errors.Join(err, remove(filepath.Join(folder, entry.Name())))
			}
		}
	}
	return err
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
