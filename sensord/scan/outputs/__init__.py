"""What a finite scan leaves: its spectrum pass by pass, as rtl_power's CSV and as a picture."""
