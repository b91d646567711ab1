package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
)

func confCommand() *cobra.Command {
	command := &cobra.Command{Use: "conf", Short: "Print the running NGINX's nginx.conf", Args: usage(cobra.NoArgs), ValidArgsFunction: cobra.NoFileCompletions}
	out, controller := addOutput(command), addRunning(command)
	type conf struct {
		File string `json:"file"`
		Text string `json:"text"`
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		if _, err := controller.control().Status(command.Context()); err != nil { // the file outlasts its NGINX
			return controller.advise(err)
		}
		file := nginx.ConfFile(controller.dir)
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		return write(command, out, conf{file, string(text)}, func(c conf) string { return c.Text })
	}
	return command
}
