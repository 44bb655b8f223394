package cli

import (
	"reflect"
	"testing"

	"github.com/stepmesh/stepmesh/coordinator"
)

func TestEveryCoordinatorSettingHasAFlag(t *testing.T) {
	var flags coordinatorFlags
	for _, field := range reflect.ValueOf(&flags).Elem().Fields() {
		switch {
		case field.CanInt():
			field.SetInt(1)
		case field.CanUint():
			field.SetUint(1)
		default:
			field.SetString("set")
		}
	}
	config := flags.config("set")
	config.Checkpoints = "set"
	for _, field := range reflect.VisibleFields(reflect.TypeFor[coordinator.Config]()) {
		if field.IsExported() && field.Name != "Logger" && reflect.ValueOf(config).FieldByIndex(field.Index).IsZero() {
			t.Errorf("no flag sets coordinator.Config.%s", field.Name)
		}
	}
}
