import { Column, Entity, PrimaryColumn } from "typeorm";

@Entity()
export class Transfer {
  @PrimaryColumn("text") id!: string;
  @Column("int4") blockNumber!: number;
  @Column("int4") timestamp!: number;
  @Column("text") txHash!: string;
  @Column("int4") logIndex!: number;
  @Column("text") from!: string;
  @Column("text") to!: string;
  @Column("numeric") value!: string;
}
