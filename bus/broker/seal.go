package broker

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pifleet/pifleet/internal/files"
)

const (
	sealFile       = "seal.json"
	sealVersion    = 1
	blockExtension = ".blk"
)

// seal describes the blocks and indexes as a daemon left them in good order.
// While they still match it, a start need not read the history.
type seal struct {
	Version int                 `json:"version"`
	Files   map[string]fileSeal `json:"files"`
}

type fileSeal struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
}

func sealOf(store string) seal {
	s := seal{Version: sealVersion, Files: map[string]fileSeal{}}
	names, _ := fs.Glob(os.DirFS(store), "jetstream/*/streams/*/msgs/*")
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(store, name)); err == nil {
			s.Files[name] = fileSeal{info.Size(), info.ModTime().UnixNano()}
		}
	}
	return s
}

func (s seal) write(store string) error {
	content, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return files.Replace(filepath.Join(store, sealFile), content)
}

// inspect refuses a damaged store before JetStream opens it: that would drop all
// of a block after its first bad record, and could so bring a settled run back.
func inspect(store string, found seal) error {
	var left seal
	content, _ := os.ReadFile(filepath.Join(store, sealFile))
	sealed := json.Unmarshal(content, &left) == nil && left.Version == sealVersion
	if sealed && maps.Equal(left.Files, found.Files) {
		return nil
	}
	for name, file := range left.Files {
		if isBlock(name) && found.Files[name].Size < file.Size {
			return fmt.Errorf("%s is missing or cut short", filepath.Join(store, name))
		}
	}
	latest := map[string]int{}
	for name := range found.Files {
		latest[path.Dir(name)] = max(latest[path.Dir(name)], blockNumber(name))
	}
	for name := range found.Files {
		if isBlock(name) {
			if err := checkBlock(filepath.Join(store, name), !sealed && blockNumber(name) == latest[path.Dir(name)]); err != nil {
				return err
			}
		}
	}
	return nil
}

// streams names those that hold anything.
func (s seal) streams() (names []string) {
	for name, file := range s.Files {
		if isBlock(name) && file.Size > 0 {
			names = append(names, path.Base(path.Dir(path.Dir(name))))
		}
	}
	return names
}

func isBlock(name string) bool { return blockNumber(name) > 0 }

func blockNumber(name string) int {
	number, _ := strconv.Atoi(strings.TrimSuffix(path.Base(name), blockExtension))
	return number
}

func damaged(store string, cause error) error {
	return fmt.Errorf("the store is damaged: %w. Nothing was deleted: restore %s from a backup, or move it aside to start with no history (the runs' folders stay)", cause, store)
}
