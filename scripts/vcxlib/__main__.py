# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the vcx command of a host."""

import sys

from . import end_quietly_on_interrupt

end_quietly_on_interrupt()

from .cli.main import main  # noqa: E402

sys.exit(main(sys.argv[1:]))
