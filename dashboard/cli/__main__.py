from dashboard.cli import main
from dashboard.runtime.supervisor import die_with_supervisor

die_with_supervisor()
main()
