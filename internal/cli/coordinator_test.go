package cli

import (
	"reflect"
	"testing"

	"github.com/stepmesh/stepmesh/coordinator"
)

func TestEveryCoordinatorSettingHasAFlag(t *testing.T) {
	var flags coordinatorFlags
	for _, about := range reflect.VisibleFields(reflect.TypeOf(flags)) {
		switch field := reflect.ValueOf(&flags).Elem().FieldByIndex(about.Index); {
		case about.Anonymous:
		case field.CanInt():
			field.SetInt(1)
		case field.CanUint():
			field.SetUint(1)
		default:
			field.SetString("set")
		}
	}
	config := flags.config("set")
	config.Checkpoints, config.Security.TLS = "set", true // the commands set these themselves
	for _, field := range reflect.VisibleFields(reflect.TypeFor[coordinator.Config]()) {
		if field.IsExported() && field.Name != "Logger" && reflect.ValueOf(config).FieldByIndex(field.Index).IsZero() {
			t.Errorf("no flag sets coordinator.Config.%s", field.Name)
		}
	}
}
