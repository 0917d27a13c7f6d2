package local

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// clockTick is the unit of the times in /proc.
const clockTick = 10 * time.Millisecond

// CPU returns the processor time that the server's processes and their children have used. It is zero except on Linux.
func (s *Server) CPU() (total time.Duration) {
	for _, p := range s.processes {
		if p.running() {
			total += treeCPU(strconv.Itoa(p.cmd.Process.Pid))
		}
	}
	return total
}

func treeCPU(pid string) (total time.Duration) {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	_, afterName, _ := strings.Cut(string(stat), ") ")
	if fields := strings.Fields(afterName); len(fields) >= 15 {
		for _, field := range fields[11:15] { // user and system time, of the process and of its children that have ended
			ticks, _ := strconv.Atoi(field)
			total += time.Duration(ticks) * clockTick
		}
	}
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%s/task/%[1]s/children", pid))
	for child := range strings.FieldsSeq(string(children)) {
		total += treeCPU(child)
	}
	return total
}
