package cli

import (
	"reflect"
	"slices"
	"testing"

	"github.com/stepmesh/stepmesh/coordinator"
)

func TestEveryCoordinatorSettingHasAFlag(t *testing.T) {
	var flags coordinatorFlags
	for _, value := range reflect.ValueOf(&flags.natsFlags).Elem().Fields() {
		value.SetString("set")
	}
	config := reflect.ValueOf(flags.config("set"))
	setByTheCommands := []string{"Checkpoints", "Security", "Keys", "Logger"}
	for field := range reflect.TypeFor[coordinator.Config]().Fields() {
		isFlag := field.Tag.Get("name") != "" && field.Tag.Get("help") != "" && field.Tag.Get("kong") == ""
		isCopied := !config.FieldByIndex(field.Index).IsZero()
		if !isFlag && !isCopied && !slices.Contains(setByTheCommands, field.Name) {
			t.Errorf("no flag sets coordinator.Config.%s", field.Name)
		}
	}
}
