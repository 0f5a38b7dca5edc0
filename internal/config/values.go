package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Whole sets into to a setting's value, quoted or not, unless that is nil.
func Whole(into *int, key string, value any, least, most int) error {
	if value == nil {
		return nil
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(fmt.Sprint(value)), 64)
	if err != nil || n != math.Trunc(n) || n < float64(least) || n > float64(most) {
		return fmt.Errorf("%s must be a whole number from %d to %d, not %v", key, least, most, value)
	}
	*into = int(n)
	return nil
}

// Choice sets into to a setting's value, in any letter case, unless that is nil or empty.
func Choice[T interface {
	~string
	Values() []string
}](into *T, key string, value any) error {
	if value == nil || value == "" {
		return nil
	}
	for _, choice := range (*into).Values() {
		if strings.EqualFold(choice, strings.TrimSpace(fmt.Sprint(value))) {
			*into = T(choice)
			return nil
		}
	}
	return fmt.Errorf("%s must be one of %s, not %q", key, strings.Join((*into).Values(), ", "), fmt.Sprint(value))
}

// Flag sets into to a setting's value, quoted or not, unless that is nil.
func Flag(into *bool, key string, value any) error {
	switch strings.ToLower(fmt.Sprint(value)) {
	case "true", "yes", "on":
		*into = true
	case "false", "no", "off":
		*into = false
	default:
		if value != nil {
			return fmt.Errorf("%s must be true or false, not %v", key, value)
		}
	}
	return nil
}
