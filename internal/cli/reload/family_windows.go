package reload

import (
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// family is a process and its descendants. They end with this process, however that ends, and Ctrl-C in the console
// does not reach them. They are in a job, which Windows kills when its only handle is closed.
type family struct{ job windows.Handle }

func startFamily(cmd *exec.Cmd) (_ *family, err error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	f := &family{job: job}
	defer func() {
		if err != nil {
			f.kill()
		}
	}()
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return nil, err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	if err := f.adopt(cmd.Process.Pid); err != nil {
		_ = cmd.Process.Kill() // the first error says more
		return nil, err
	}
	return f, nil
}

func (f *family) adopt(pid int) error {
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(pid))
	if err != nil {
		return err
	}
	defer windows.CloseHandle(process) //nolint:errcheck // the handle is valid
	return windows.AssignProcessToJobObject(f.job, process)
}

func (f *family) kill() {
	_ = windows.CloseHandle(f.job) // the handle is valid
}
